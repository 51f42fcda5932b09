//! `rankscope render`: the renderer that rank 0 starts.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;

use anyhow::Result;
use rankscope_model::disk;
use rankscope_model::options::Display;
use rankscope_model::stream::{Reader, Segment};

use crate::arguments::Source;
use crate::show::{follow, forget_the_display, quiet_mesa};

/// Started by rank 0, with a socket for standard input that closes when the run ends, however it does.
pub fn render(source: &Source, display: Display) -> Result<()> {
    leave_the_rank_behind();
    if !detach()? {
        return Ok(());
    }
    disk::share(std::io::stdout().as_fd().try_clone_to_owned()?.into());
    if display == Display::Headless {
        forget_the_display();
    }
    quiet_mesa();
    let segment = Segment::find(&source.folder, source.segment())?;
    let parent = std::thread::spawn(|| std::io::stdin().read_to_end(&mut Vec::new()));
    let messages = follow(Reader::new(segment.path()), move || !parent.is_finished());
    rankscope_renderer::show_run(messages, segment, display);
    Ok(())
}

/// Forks, so that the rank has no child of ours, and sends it the new process's id. True in that process.
fn detach() -> std::io::Result<bool> {
    // SAFETY: no other thread has started.
    match unsafe { libc::fork() } {
        -1 => Err(std::io::Error::last_os_error()),
        0 => Ok(true),
        id => File::from(std::io::stdin().as_fd().try_clone_to_owned()?)
            .write_all(&id.to_ne_bytes())
            .map(|()| false),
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
