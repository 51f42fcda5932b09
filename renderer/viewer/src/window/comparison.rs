//! The window of `rankscope compare`.

use std::path::PathBuf;

use rankscope_config::options::{Graphics, ImageSize};
use rankscope_dashboard::{ComparisonView, Request};

use super::static_window::{self, DrawResult};
use crate::Error;
use crate::image::ImageRenderer;

/// Opens a window on a comparison of runs, and returns when the user closes it. The images that the user
/// saves from it have `snapshot_size` pixels.
pub fn view_comparison(
    mut view: ComparisonView,
    graphics: &Graphics,
    snapshot_size: ImageSize,
) -> Result<(), Error> {
    static_window::show(graphics, |ui| {
        let (title, background) = (view.title(), rankscope_dashboard::background(view.theme()));
        let requests = view.show(ui);
        if requests.contains(&Request::Snapshot) {
            let notice = save_snapshot(&mut view, snapshot_size).unwrap_or_else(|error| error.to_string());
            view.show_notice(notice);
        }
        DrawResult { title, background, closes: requests.contains(&Request::Close) }
    })
}

/// Saves the current page in the working directory, under the first unused number. Returns the notice to
/// show to the user.
fn save_snapshot(view: &mut ComparisonView, size: ImageSize) -> Result<String, Error> {
    let mut paths = (1_u32..).map(|number| PathBuf::from(format!("compare-{number:03}.png")));
    let path = paths.find(|path| !path.exists()).unwrap_or_default();
    ImageRenderer::new(&Graphics::Cpu)?.save_comparison(view, size, &path)?;
    Ok(format!("Saved {}", path.display()))
}
