//! Connects to the X11 or Wayland display that the environment names.

use std::panic::catch_unwind;

use winit::event_loop::EventLoop;
use winit::platform::x11::EventLoopBuilderExtX11;

use crate::Error;

/// Returns the display's name and an event loop for it. A process can create only one event loop.
pub(super) fn connect() -> Result<(String, EventLoop<()>), Error> {
    let name = ["WAYLAND_DISPLAY", "DISPLAY"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let name = name.ok_or(Error::window("neither DISPLAY nor WAYLAND_DISPLAY is set"))?;
    // The renderer may be a thread of rank 0, whose main thread belongs to the simulation, so allow any
    // thread. The setting also applies to Wayland. winit panics if the keyboard library is missing.
    match catch_unwind(|| EventLoop::builder().with_any_thread(true).build()) {
        Ok(Ok(events)) => Ok((name, events)),
        Ok(Err(error)) => {
            rankscope_log::debug(format_args!("cannot create an event loop: {error}"));
            Err(Error::window(format!("display {name} does not answer, or its libraries are missing")))
        }
        Err(_) => Err(Error::window("a library is missing; on Debian, install libxkbcommon-x11-0")),
    }
}

/// Returns the name of the display that a window would open on, or the reason why none can. It uses up the
/// process's one event loop.
pub fn display_name() -> Result<String, Error> {
    connect().map(|(name, _)| name)
}
