//! Adjusts the environment before a graphics driver is loaded, so that the driver neither hangs nor prints noise.

/// Whether a subcommand that draws needs the user's X11 or Wayland display.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DisplayUse {
    /// It may open a window.
    Window,
    /// It only writes images.
    Headless,
}

/// Sets and removes the variables that graphics drivers read.
///
/// # Safety
///
/// The process must have only one thread, because another could be reading the environment.
pub(crate) unsafe fn prepare(display_use: DisplayUse) {
    if display_use == DisplayUse::Headless {
        // Drivers connect to any display that the environment names, and a stale one can hang them.
        for variable in ["DISPLAY", "WAYLAND_DISPLAY"] {
            // SAFETY: the process has one thread, which this function requires.
            unsafe { std::env::remove_var(variable) };
        }
    }
    // Mesa's device-selection layer looks for Wayland in this folder, and complains on batch nodes that lack it.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: the process has one thread, which this function requires.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}
