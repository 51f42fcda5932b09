//! Connects to the X11 or Wayland display.

use std::panic::catch_unwind;

use winit::event_loop::EventLoop;
use winit::platform::x11::EventLoopBuilderExtX11;

use crate::Error;

/// The display's name and its event loop, of which a process can have only one.
pub(super) fn connect() -> Result<(String, EventLoop<()>), Error> {
    let name = ["WAYLAND_DISPLAY", "DISPLAY"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let name = name.ok_or(Error::window("neither DISPLAY nor WAYLAND_DISPLAY is set"))?;
    // On a thread in rank 0, the main thread is the simulation's; the setting serves Wayland too. winit
    // panics if the keyboard's library is missing.
    match catch_unwind(|| EventLoop::builder().with_any_thread(true).build()) {
        Ok(Ok(events)) => Ok((name, events)),
        Ok(Err(_)) => {
            Err(Error::window(format!("display {name} does not answer, or its libraries are missing")))
        }
        Err(_) => Err(Error::window("a library is missing; on Debian, install libxkbcommon-x11-0")),
    }
}

/// The display that a window would open on.
pub fn display_name() -> Result<String, Error> {
    connect().map(|(name, _)| name)
}
