//! The hidden subcommand `render`: the process that rank 0 starts to draw its run, in a window or as PNGs.
//!
//! It follows the recording as any viewer does, so a crash of a graphics driver cannot end the job. Its
//! standard input is a socket to rank 0. It writes its process ID there at the start and the run's
//! *headline*, the sentence that sums it up, at the end. The socket closes when the run ends, even if rank 0
//! is killed.
//!
//! A *segment* is the recording file of one launch of the job.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use crossbeam_channel::bounded;
use rankscope_config::options::Display;
use rankscope_format::{Segment, TrackedSegment, disk_full};
use rankscope_log::{OrLog, log};
use rankscope_store::Reader;

use crate::graphics_env::DisplayUse;
use crate::recording::RECORD_QUEUE_LENGTH;
use crate::source::Source;

#[derive(Args)]
pub(crate) struct RenderArgs {
    #[command(flatten)]
    source: Source,
    /// Whether to open a window, or only save PNGs
    #[arg(long)]
    display: Display,
}

impl RenderArgs {
    pub(crate) fn display_use(&self) -> DisplayUse {
        if self.display == Display::Headless { DisplayUse::Headless } else { DisplayUse::Window }
    }
}

/// Draws the run until it ends, and then sends its headline, the one-line verdict, to rank 0.
///
/// # Safety
///
/// The process must have only one thread and own no descriptor above 2, because this closes those and forks.
pub(crate) unsafe fn render(&RenderArgs { ref source, display }: &RenderArgs) -> Result<()> {
    // SAFETY: the process has one thread and owns no descriptor above 2, which this function requires.
    unsafe { drop_inherited_state() };
    // Rank 0 waits until this process detaches, so the folder cannot have been renamed yet. From here on the
    // recording is tracked through open descriptors, in case the user renames the folder.
    let tracked = TrackedSegment::open(Segment::find(&source.folder, source.segment())?);
    // SAFETY: the process had one thread on entry, and nothing since has started another.
    if !unsafe { detach() }? {
        return Ok(());
    }
    // Standard output is a pipe shared with rank 0. It holds one byte, and only the process that reads that byte
    // warns of a full disk.
    disk_full::share(std::io::stdout().as_fd().try_clone_to_owned()?.into());
    let mut socket = socket_to_rank()?;
    let until_run_ends = std::thread::spawn(|| std::io::stdin().read_to_end(&mut Vec::new()));
    let (sender, records) = bounded(RECORD_QUEUE_LENGTH);
    let segment = tracked.current().unwrap_or_else(|| tracked.original().clone());
    std::thread::spawn(move || {
        let followed = Reader::new(tracked.stable_path()).follow(&sender, || !until_run_ends.is_finished());
        // If the recording has been deleted, rank 0 prints the warning.
        if let (Err(error), Some(segment)) = (followed, tracked.current()) {
            log(format_args!("warning: the renderer cannot read {}: {error}", segment.path().display()));
        }
    });
    let headline = rankscope_viewer::show_run(records, segment, display, process_cpu_time);
    // This fails if rank 0 has died.
    socket.write_all(headline.unwrap_or_default().as_bytes()).or_log("send the headline to rank 0");
    Ok(())
}

/// Returns the CPU time of all this process's threads. The renderer keeps to its CPU budget by this clock.
fn process_cpu_time() -> Duration {
    // SAFETY: all-zero bytes are a valid `timespec`, and `time` is a live local. Linux always has this clock.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn socket_to_rank() -> std::io::Result<File> {
    std::io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// Forks, and returns `true` in the child. The parent sends rank 0 the child's process ID, and should then exit.
///
/// The renderer is then no child of rank 0, so a program that waits for all its children does not wait for it.
///
/// # Safety
///
/// The process must have only one thread.
unsafe fn detach() -> std::io::Result<bool> {
    // SAFETY: the process has one thread, so the child inherits no lock that another holds.
    match unsafe { libc::fork() } {
        -1 => Err(std::io::Error::last_os_error()),
        0 => Ok(true),
        id => socket_to_rank()?.write_all(&id.to_ne_bytes()).map(|()| false),
    }
}

/// Closes the descriptors that were inherited from the rank's MPI, and unblocks the signals that the thread which
/// started this process had blocked.
///
/// # Safety
///
/// Nothing in the process may own a descriptor above 2.
unsafe fn drop_inherited_state() {
    let entries =
        std::fs::read_dir("/proc/self/fd").or_log("list the inherited descriptors").into_iter().flatten();
    let inherited: Vec<i32> = entries
        .filter_map(|entry| entry.or_log("read /proc/self/fd")?.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in inherited.into_iter().filter(|&descriptor| descriptor > 2) {
        // The listing's own descriptor is among them, and closing it again fails harmlessly.
        // SAFETY: nothing in the process owns this descriptor, which this function requires.
        unsafe { libc::close(descriptor) };
    }
    // These calls fail only for an invalid signal number.
    // SAFETY: no handler is installed, all-zero bytes are a valid `sigset_t`, and `no_signals` is a live local.
    unsafe {
        // Writing an image past `ulimit -f` then returns an error instead of killing the process.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        let mut no_signals = std::mem::zeroed();
        libc::sigemptyset(&mut no_signals);
        libc::pthread_sigmask(libc::SIG_SETMASK, &no_signals, std::ptr::null_mut());
    }
}
