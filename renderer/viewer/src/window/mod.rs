//! The windows, on winit. `live_window` shows one run, which may still be growing, and `comparison` shows a
//! comparison of runs through `static_window`. Both draw on a `surface`, which paints with the GPU or the
//! CPU. `scene_worker` analyses the run on another thread, and `requests` does the I/O that the user asks
//! for, as [`WindowConfig`] directs.

mod comparison;
mod cpu_painter;
mod display;
mod gpu_painter;
mod live_window;
mod paint_outcome;
mod requests;
mod scene_worker;
mod static_window;
mod surface;

pub use self::comparison::view_comparison;
pub use self::display::display_name;
pub(crate) use self::live_window::show;
pub use self::requests::WindowConfig;
