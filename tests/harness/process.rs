//! Starts the processes of a test, captures their output, and checks how they ended.
//!
//! Every wait has a time-out, and a process that is still running when its handle is dropped is ended, so
//! none outlives its test.

use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// How long [`Running::finish`] waits.
const TIME_OUT: Duration = Duration::from_secs(120);
/// The starts of the lines that rankscope prints in every job, even when nothing is wrong.
const ROUTINE_LINES: [&str; 5] =
    ["recording ", "the recording is in ", "the incomplete recording is in ", "headline: ", "to read it: "];

/// Calls `check` every 10 ms until it returns a value. After a minute it fails the test, naming `what`.
#[track_caller]
pub fn wait_for<T>(what: &str, check: impl FnMut() -> Option<T>) -> T {
    poll(Duration::from_secs(60), check).unwrap_or_else(|| panic!("timed out waiting for {what}"))
}

/// Calls `check` until it returns a value or `limit` has passed.
fn poll<T>(limit: Duration, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    loop {
        match check() {
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(10)),
            found => return found,
        }
    }
}

/// A process in a process group of its own, whose output goes to temporary files.
pub struct Running {
    child: Child,
    description: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// The status and the output of a process that has ended.
#[derive(Debug)]
pub struct Finished {
    /// The exit status, or 128 plus the number of the signal that killed the process.
    pub code: i32,
    /// All of the standard output.
    pub stdout: String,
    /// All of the standard error.
    pub stderr: String,
}

impl Running {
    /// Starts `command` with no standard input.
    pub(crate) fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let append = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        command.stdin(Stdio::null()).stdout(append(&stdout)).stderr(append(&stderr)).process_group(0);
        let description = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let child = command.spawn().unwrap_or_else(|error| panic!("{description}: {error}"));
        Self { child, description, stdout, stderr }
    }

    /// Returns the standard output so far.
    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    /// Returns the standard error so far.
    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// Returns whether the process has yet to end.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends `signal` to the whole process group.
    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` takes no pointers, so no argument can make it access memory.
        unsafe { libc::kill(-(self.child.id() as i32), signal) };
    }

    /// Waits for the process to end, and fails the test after two minutes.
    #[track_caller]
    pub fn finish(self) -> Finished {
        self.finish_within(TIME_OUT)
    }

    /// Waits for the process to end, and fails the test after `limit`.
    #[track_caller]
    pub fn finish_within(mut self, limit: Duration) -> Finished {
        let status = poll(limit, || self.child.try_wait().unwrap());
        let (stdout, stderr) = (text(&self.stdout), text(&self.stderr));
        let status = status.unwrap_or_else(|| panic!("{} timed out\n{stdout}\n{stderr}", self.description));
        Finished {
            code: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    /// Sends SIGTERM first, on which an MPI launcher ends its ranks, and SIGKILL only if that fails.
    fn drop(&mut self) {
        for signal in [libc::SIGTERM, libc::SIGKILL] {
            if self.is_running() {
                self.signal(signal);
                poll(Duration::from_secs(5), || self.child.try_wait().unwrap());
            }
        }
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

impl Finished {
    /// Asserts that the exit status is 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Returns the warnings and errors that rankscope printed, without their prefix `rankscope: `.
    pub fn messages(&self) -> Vec<&str> {
        let ours = self.stderr.lines().filter_map(|line| line.strip_prefix("rankscope: "));
        ours.filter(|line| !ROUTINE_LINES.iter().any(|start| line.starts_with(start))).collect()
    }

    /// Asserts that the exit status is 0, and that rankscope printed no warning or error.
    #[track_caller]
    pub fn clean(self) -> Self {
        assert_eq!(self.messages(), [""; 0]);
        self.ok()
    }

    /// Asserts that rankscope printed exactly one warning or error, and that it contains `words`.
    #[track_caller]
    pub fn printed_once(self, words: &str) -> Self {
        assert!(
            matches!(self.messages()[..], [only] if only.contains(words)),
            "expected one line with '{words}':\n{}",
            self.stderr
        );
        self
    }
}

/// Returns the anonymous resident memory of the process `id`, in KiB.
pub fn resident_kib(id: i32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}
