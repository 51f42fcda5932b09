//! Carries out the requests that the dashboard returns because they need I/O: it sends steering commands,
//! saves the view as a PNG, and prints the view as command-line flags.
//!
//! A *scene* is the analysed data that one picture shows.

use std::path::PathBuf;

use rankscope_config::options::{Graphics, Options};
use rankscope_config::view::View;
use rankscope_dashboard::{Request, Scene};
use rankscope_log::log;
use rankscope_model::steering::SteeringClient;

use crate::Error;
use crate::image::ImageRenderer;
use crate::snapshots::create_snapshot_folder;

/// What a window needs besides the run itself.
pub struct WindowConfig {
    /// The initial view, the choice of graphics, and the size of snapshots.
    pub options: Options,
    /// The connection through which steering commands reach the simulation.
    pub steer: Box<dyn SteeringClient>,
    /// The folder for the snapshots that the user saves.
    pub snapshot_folder: PathBuf,
    /// The names and values of the flags that chose the recording. They are printed with the view's flags,
    /// since both are needed to reproduce the view.
    pub source_flags: Vec<(&'static str, String)>,
}

impl WindowConfig {
    /// Carries out `request`, and returns a notice to show to the user, if there is one.
    pub(super) fn handle(&mut self, request: Request, scene: &Scene, view: &View) -> Option<String> {
        match request {
            Request::Steer(order) => self.steer.send(order).err(),
            Request::Snapshot => Some(
                self.snapshot(scene, view)
                    .map_or_else(|error| error.to_string(), |path| format!("Saved {}", path.display())),
            ),
            Request::PrintFlags => {
                log(format_args!("this view: {}", flags(scene, view, &self.source_flags)));
                Some("This view's flags were printed in the terminal".into())
            }
            Request::Close => None,
        }
    }

    /// Saves the view under the first unused number, and returns the file's path.
    fn snapshot(&self, scene: &Scene, view: &View) -> Result<PathBuf, Error> {
        create_snapshot_folder(&self.snapshot_folder).map_err(Error::save(&self.snapshot_folder))?;
        let paths = (1_u32..).map(|number| self.snapshot_folder.join(format!("view-{number:03}.png")));
        let path = paths.into_iter().find(|path| !path.exists()).unwrap_or_default();
        ImageRenderer::new(&Graphics::Cpu)?
            .save(scene, view, self.options.snapshot_size, &path)
            .map(|()| path)
    }
}

/// The flags that reproduce this view, quoted for a shell.
fn flags(scene: &Scene, view: &View, source_flags: &[(&'static str, String)]) -> String {
    let steps = scene.step_numbers().map(|(first, last)| ("steps", format!("{first}..{last}")));
    let flag = |(name, value): (&str, String)| format!("--{name}={}", shell_words::quote(&value));
    let flags: Vec<String> =
        source_flags.iter().cloned().chain(steps).chain(view.options()).map(flag).collect();
    if flags.is_empty() { "the default".into() } else { flags.join(" ") }
}
