//! Does what the user asks of the window: steers, saves the view, and spells it out as flags.

use std::path::PathBuf;

use rankscope_config::options::{Graphics, Options};
use rankscope_config::view::View;
use rankscope_dashboard::{Request, Scene};
use rankscope_log::log;
use rankscope_model::steering::SteeringClient;

use crate::Error;
use crate::image::ImageRenderer;
use crate::snapshots::create_snapshot_folder;

/// What a window needs besides the run.
pub struct WindowConfig {
    pub options: Options,
    pub steer: Box<dyn SteeringClient>,
    /// Where snapshots go.
    pub snapshot_folder: PathBuf,
    /// The flags that chose the recording, which its view needs too.
    pub source_flags: Vec<(&'static str, String)>,
}

impl WindowConfig {
    /// Returns what to tell the user.
    pub(super) fn serve(&mut self, request: Request, scene: &Scene, view: &View) -> Option<String> {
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

    fn snapshot(&self, scene: &Scene, view: &View) -> Result<PathBuf, Error> {
        create_snapshot_folder(&self.snapshot_folder).map_err(Error::save(&self.snapshot_folder))?;
        let paths = (1_u32..).map(|number| self.snapshot_folder.join(format!("view-{number:03}.png")));
        let path = paths.into_iter().find(|path| !path.exists()).unwrap_or_default();
        ImageRenderer::new(&Graphics::Cpu)?
            .save(scene, view, self.options.snapshot_size, &path)
            .map(|()| path)
    }
}

fn flags(scene: &Scene, view: &View, of_source: &[(&'static str, String)]) -> String {
    let steps = scene.numbers().map(|(first, last)| ("steps", format!("{first}..{last}")));
    let flag = |(name, value): (&str, String)| format!("--{name}={}", shell_words::quote(&value));
    let flags: Vec<String> = of_source.iter().cloned().chain(steps).chain(view.options()).map(flag).collect();
    if flags.is_empty() { "the default".into() } else { flags.join(" ") }
}
