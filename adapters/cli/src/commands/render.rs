//! `rankscope render`: the renderer that rank 0 starts.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use crossbeam_channel::bounded;
use rankscope_config::options::Display;
use rankscope_format::{Segment, TrackedSegment, disk_full};
use rankscope_log::log;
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

/// Started by rank 0, with a socket for standard input that closes when the run ends, however it does. The
/// run's headline goes back through that socket.
pub unsafe fn render(&RenderArgs { ref source, display }: &RenderArgs) -> Result<()> {
    leave_the_rank_behind();
    // Rank 0 waits until we detach, so the folder still has the name that it gave us.
    let tracked = TrackedSegment::open(Segment::find(&source.folder, source.segment())?);
    if !detach()? {
        return Ok(());
    }
    disk_full::share(std::io::stdout().as_fd().try_clone_to_owned()?.into());
    let mut socket = socket_to_rank()?;
    let parent = std::thread::spawn(|| std::io::stdin().read_to_end(&mut Vec::new()));
    let (sender, messages) = bounded(RECORD_QUEUE_LENGTH);
    let segment = tracked.current().unwrap_or_else(|| tracked.original().clone());
    std::thread::spawn(move || {
        let followed = Reader::new(tracked.stable_path()).follow(&sender, || !parent.is_finished());
        // If the recording is gone, rank 0 says so.
        if let (Err(error), Some(segment)) = (followed, tracked.current()) {
            log(format_args!("warning: the renderer cannot read {}: {error}", segment.path().display()));
        }
    });
    let headline = rankscope_viewer::show_run(messages, segment, display, process_cpu_time);
    // A rank that has died needs no headline.
    let _ = socket.write_all(headline.unwrap_or_default().as_bytes());
    Ok(())
}

fn process_cpu_time() -> Duration {
    // SAFETY: `timespec` is plain integers, and `time` is a live local.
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

/// Forks, so that the rank has no child of ours, and sends it the new process's id. True in that process.
fn detach() -> std::io::Result<bool> {
    // SAFETY: no other thread has started.
    match unsafe { libc::fork() } {
        -1 => Err(std::io::Error::last_os_error()),
        0 => Ok(true),
        id => socket_to_rank()?.write_all(&id.to_ne_bytes()).map(|()| false),
    }
}

/// Drops the descriptors of the rank's MPI, and the signal mask of the thread that started us.
fn leave_the_rank_behind() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let inherited: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: nothing in this process owns a descriptor above 2 yet, and the set is a live local.
    unsafe {
        inherited
            .into_iter()
            .filter(|&descriptor| descriptor > 2)
            .for_each(|descriptor| _ = libc::close(descriptor));
        // An image past the limit on a file's size is then an error, and not the end of us.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::pthread_sigmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}
