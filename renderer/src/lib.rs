//! The dashboard: Machine, Application and Communication side by side. One draw list serves the window
//! and the images, and one channel of messages feeds both.

#![forbid(unsafe_code)]

mod canvas;
mod dashboard;
mod gpu;
mod image;
mod layout;
mod live;
mod panes;
mod scale;
mod scene;
mod theme;
mod traffic;
mod view;
mod window;

pub use gpu::adapter_name;
pub use image::save_snapshot;
pub use live::{show_run, view_run};
pub use window::display_name;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no graphics adapter was found; install a Vulkan driver, such as Mesa's (mesa-vulkan-drivers)")]
    NoAdapter,
    #[error("the graphics device failed: {0}")]
    Device(String),
    #[error("no window can be opened: {0}")]
    Window(String),
    #[error("{}: {cause}", path.display())]
    Save { path: std::path::PathBuf, cause: std::io::Error },
}

impl Error {
    fn device(cause: impl ToString) -> Self {
        Self::Device(cause.to_string())
    }

    fn window(cause: impl ToString) -> Self {
        Self::Window(cause.to_string())
    }
}
