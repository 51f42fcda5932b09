//! The verbs that draw.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::Result;
use crossbeam_channel::{Receiver, bounded};
use rankscope_model::message::Message;
use rankscope_model::options::{Display, ImageSize};
use rankscope_model::stream::{Reader, Segment};
use rankscope_model::text::say;

use crate::arguments::Source;
use crate::recording::{Recording, load};
use crate::remote::{self, Address};

const QUEUED_MESSAGES: usize = 1024;

pub fn snapshot(mut source: Source, step: Option<i64>, size: ImageSize, output: &Path) -> Result<()> {
    forget_the_display();
    source.steps = step.map(|step| step..=step).or(source.steps);
    let Recording { run, slice, .. } = load(&source)?;
    Ok(rankscope_renderer::save_snapshot(&run, slice, size, output)?)
}

pub fn view(source: &Source, remote_command: &str) -> Result<()> {
    quiet_mesa();
    if let Some(address) = Address::of(&source.folder)? {
        let (run, messages, _steer) = remote::attach(address, remote_command, source)?;
        return Ok(rankscope_renderer::view_run(run, messages, source.steps.as_ref())?);
    }
    let Recording { run, reader, .. } = load(source)?;
    let is_running = !run.complete;
    Ok(rankscope_renderer::view_run(run, follow(reader, move || is_running), source.steps.as_ref())?)
}

/// Started by rank 0, with a socket for standard input that closes when the run ends, however it does.
pub fn render(source: &Source, display: Display) -> Result<()> {
    leave_the_rank_behind();
    if !detach()? {
        return Ok(());
    }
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

fn follow(mut reader: Reader, still_written: impl Fn() -> bool + Send + 'static) -> Receiver<Message> {
    let (sender, messages) = bounded(QUEUED_MESSAGES);
    std::thread::spawn(move || reader.follow(&sender, still_written).map_err(say));
    messages
}

/// Graphics drivers connect to any display that they hear of, and a stale one can hang them.
fn forget_the_display() {
    // SAFETY: no other thread has started.
    unsafe {
        std::env::remove_var("DISPLAY");
        std::env::remove_var("WAYLAND_DISPLAY");
    }
    quiet_mesa();
}

/// Mesa's device-selection layer looks for Wayland, and complains on batch nodes that it has no folder to
/// look in.
pub fn quiet_mesa() {
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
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
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::pthread_sigmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}
