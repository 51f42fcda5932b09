//! The Rust hooks that start and end a recording, and the options that a program can set in code.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use mpi::topology::Communicator;
use rankscope_config::options::Display;
use rankscope_recorder::guard::lock;

use crate::api;
use crate::api::{HookCall, send_safe};
use crate::lifecycle::start::PENDING_SETTINGS;
use crate::writer::Renderer;

/// Options set in code. Flags and `RANKSCOPE_*` variables override them, and they override the config file. Under
/// `rankscope run` the recording has already begun, so they have no effect.
#[must_use = "settings take effect in `init`"]
#[derive(Clone, Debug, Default)]
pub struct Settings(Vec<(String, String)>);

impl Settings {
    /// Starts with no options set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets any option by its name, as in `option("colour-by", "flux")`.
    pub fn option(mut self, name: &str, value: impl ToString) -> Self {
        self.0.push((name.into(), value.to_string()));
        self
    }

    /// Sets the folder for the recording and its snapshots.
    pub fn output(self, folder: impl AsRef<Path>) -> Self {
        self.option("output", folder.as_ref().display())
    }

    /// Chooses how the run is shown while it runs.
    pub fn display(self, display: Display) -> Self {
        self.option("display", display)
    }

    /// Saves a PNG this often; 0 for never.
    pub fn snapshot_seconds(self, seconds: f64) -> Self {
        self.option("snapshot-seconds", seconds)
    }

    /// Saves a PNG every so many steps; 0 for never.
    pub fn snapshot_steps(self, steps: u64) -> Self {
        self.option("snapshot-steps", steps)
    }

    /// Sets the size of PNGs in pixels.
    pub fn snapshot_size(self, width: u32, height: u32) -> Self {
        self.option("snapshot-size", format_args!("{width}x{height}"))
    }

    /// Reads more options from a TOML file.
    pub fn config(self, file: impl AsRef<Path>) -> Self {
        self.option("config", file.as_ref().display())
    }

    /// Turns rankscope off.
    pub fn disable(self, disable: bool) -> Self {
        self.option("disable", disable)
    }

    /// Starts recording the ranks of `comm`. Collective over `comm`; its rank 0 writes and renders.
    pub fn init(self, comm: &impl Communicator) -> Recording {
        static CLAIMED: AtomicBool = AtomicBool::new(false);
        for (name, value) in &self.0 {
            send_safe(HookCall::Setting { name: name.as_str().into(), value: value.as_str().into() });
        }
        // SAFETY: the communicator is borrowed, and rsmpi lets any thread that holds one call MPI.
        unsafe { api::send(&HookCall::Init { comm: comm.as_raw() }) };
        Recording { is_first: !CLAIMED.swap(true, Ordering::Relaxed) }
    }
}

/// Makes `renderer` draw the recording that starts next, on a thread of rank 0.
pub fn use_renderer(renderer: Renderer) {
    lock(&PENDING_SETTINGS).renderer = Some(renderer);
}

/// Keeps this rank's recording going. It may outlive rsmpi's `Universe`.
#[must_use = "the recording ends when this is dropped"]
#[derive(Debug)]
pub struct Recording {
    /// Whether this came from the first `init`. A later `init` changes nothing, and neither does dropping its
    /// result.
    is_first: bool,
}

impl Recording {
    /// Ends this rank's recording, as dropping it does. Not collective.
    pub fn finalize(self) {}
}

impl Drop for Recording {
    fn drop(&mut self) {
        if self.is_first {
            send_safe(HookCall::Finalize);
        }
    }
}
