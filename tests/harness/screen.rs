//! A virtual X server for one test, with the means to find rankscope's window, click in it and read its
//! pixels.

use crate::picture::Picture;
use crate::process::{Running, wait_for};
use crate::sandbox::Sandbox;

/// The size of the screen. Windows fill it, so screen coordinates are also window coordinates.
const SIZE: (usize, usize) = (1280, 720);

/// A running Xvfb server, which ends when this is dropped.
pub struct Screen {
    _server: Running,
}

impl Screen {
    /// Starts the server, and makes it the sandbox's display.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        let server = sandbox.start(&format!(
            "Xvfb -displayfd 1 -nolisten tcp -noreset -fbdir . -screen 0 {}x{}x24",
            SIZE.0, SIZE.1
        ));
        let number = wait_for("Xvfb", || server.stdout().strip_suffix('\n').map(String::from));
        sandbox.set("DISPLAY", &format!(":{number}"));
        Self { _server: server }
    }

    /// Returns the X id of rankscope's window, if there is one.
    pub fn window(&self, sandbox: &Sandbox) -> Option<String> {
        sandbox.run("xdotool search --name '^rankscope - '").stdout.lines().next().map(String::from)
    }

    /// Returns the title of the window with this X id.
    pub fn title(&self, sandbox: &Sandbox, window: &str) -> String {
        sandbox.run(&format!("xdotool getwindowname {window}")).ok().stdout.trim().into()
    }

    /// Returns whether the window's process has mapped the Vulkan loader.
    pub fn has_loaded_vulkan(&self, sandbox: &Sandbox, window: &str) -> bool {
        sandbox
            .run(&format!("cat /proc/$(xdotool getwindowpid {window})/maps"))
            .ok()
            .stdout
            .contains("libvulkan.so")
    }

    /// Moves the pointer to a pixel and clicks. The delay in between lets the window draw a frame with the
    /// pointer there.
    pub fn click(&self, sandbox: &Sandbox, (x, y): (usize, usize)) {
        sandbox.run(&format!("xdotool mousemove {x} {y} sleep 0.5 click 1")).ok();
    }

    /// Returns what is on the screen now.
    pub fn picture(&self, sandbox: &Sandbox) -> Picture {
        // The file ends with the frame buffer, as blue, green, red and a spare byte.
        let file = std::fs::read(sandbox.path("Xvfb_screen0")).unwrap();
        let buffer = file[file.len() - SIZE.0 * SIZE.1 * 4..].as_chunks().0;
        Picture {
            width: SIZE.0,
            height: SIZE.1,
            pixels: buffer.iter().map(|&[b, g, r, _]| [r, g, b]).collect(),
        }
    }
}

/// Returns the last step in a window title such as `rankscope - front - steps 11..20`, if it names steps.
pub fn last_step_in_title(title: &str) -> Option<i64> {
    title.split(" - ").nth(2)?.rsplit([' ', '.']).next()?.parse().ok()
}
