//! The dashboard: Machine, Application and Communication side by side. One draw list serves the window
//! and the images, and one channel of messages feeds both.

#![forbid(unsafe_code)]

mod board;
mod canvas;
mod controls;
mod dashboard;
mod gpu;
mod image;
mod layout;
mod live;
mod panes;
mod scale;
mod scene;
mod theme;
mod window;

pub use board::Board;
pub use dashboard::{Dashboard, Request, Steps};
pub use gpu::describe_graphics;
pub use image::{Animation, Camera};
pub use live::{show_run, view_run};
pub use scene::{Scene, Status};
pub use theme::install_style;
pub use window::{Setting, display_name};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no graphics adapter can draw in this window; use --graphics cpu")]
    NoAdapter,
    #[error("no graphics adapter is called '{wanted}'; there are: {found}")]
    NoSuchAdapter { wanted: String, found: String },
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

    fn save(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Save { path: path.into(), cause }
    }

    fn window(cause: impl ToString) -> Self {
        Self::Window(cause.to_string())
    }
}
