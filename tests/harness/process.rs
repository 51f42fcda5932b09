//! Processes with a time-out, which never outlive their test.

use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

const TIME_OUT: Duration = Duration::from_secs(120);
/// How the lines start that a job prints when nothing is wrong.
const ROUTINE_LINES: [&str; 5] =
    ["recording ", "the recording is in ", "the incomplete recording is in ", "headline: ", "to read it: "];

/// Polls until `probe` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(Duration::from_secs(60), probe).unwrap_or_else(|| panic!("timed out waiting for {what}"))
}

fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + limit;
    loop {
        match probe() {
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(10)),
            found => return found,
        }
    }
}

pub struct Running {
    child: Child,
    description: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Finished {
    /// The exit status, or 128 plus the signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let append = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        command.stdin(Stdio::null()).stdout(append(&stdout)).stderr(append(&stderr)).process_group(0);
        let description = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let child = command.spawn().unwrap_or_else(|error| panic!("{description}: {error}; run `make test`"));
        Self { child, description, stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the group is the one that we started.
        unsafe { libc::kill(-(self.child.id() as i32), signal) };
    }

    #[track_caller]
    pub fn finish(self) -> Finished {
        self.finish_within(TIME_OUT)
    }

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
    /// A launcher ends its ranks if it is asked nicely.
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
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// What rankscope said, but for its banner and the lines that end every job.
    pub fn messages(&self) -> Vec<&str> {
        let ours = self.stderr.lines().filter_map(|line| line.strip_prefix("rankscope: "));
        ours.filter(|line| !ROUTINE_LINES.iter().any(|start| line.starts_with(start))).collect()
    }

    /// Succeeded, and rankscope had nothing to complain of.
    #[track_caller]
    pub fn clean(self) -> Self {
        assert_eq!(self.messages(), [""; 0]);
        self.ok()
    }

    /// Asserts that rankscope said one thing, and that it has `words` in it.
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

pub fn resident_kib(id: i32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}
