//! `rankscope snapshot`: saves the dashboard of a run, or of some of its steps, as a PNG. It needs no display.
//!
//! A *slice* is each rank's data, summed over a range of steps. A *scene* is the analysed data that one
//! picture shows.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use rankscope_config::options::{ImageSize, Options};
use rankscope_dashboard::{RunStatus, Scene};
use rankscope_viewer::ImageRenderer;

use crate::drawing;
use crate::option_flags::ViewFlags;
use crate::progress::with_spinner;
use crate::recording::{Recording, load};
use crate::source::Source;

const EXAMPLES: &str = "\
Examples:
  rankscope snapshot out -o run.png
  rankscope snapshot out -o step-200.png --step 200 --size 1280x720";

#[derive(Args)]
#[command(before_help = EXAMPLES)]
pub(crate) struct SnapshotArgs {
    #[command(flatten)]
    source: Source,
    /// The PNG to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Show this step instead of the whole run
    #[arg(long, value_name = "N", conflicts_with_all = ["steps", "time"], allow_negative_numbers = true)]
    step: Option<i64>,
    /// The image's width and height, in pixels [default: 1920x1080]
    #[arg(long, value_name = "WxH")]
    size: Option<ImageSize>,
    #[command(flatten)]
    flags: ViewFlags,
}

pub(crate) fn snapshot(SnapshotArgs { mut source, output, step, size, flags }: SnapshotArgs) -> Result<()> {
    let Options { view, graphics, snapshot_size, .. } = drawing::resolve_options(&flags, &mut source)?;
    // A name without an extension, such as /dev/stdout, does not suggest another format.
    if output.extension().is_some() {
        drawing::check_format(&output, &["png"])?;
    }
    source.steps = step.map(|step| step..=step).or(source.steps);
    let Recording { run, slice, .. } = load(&source)?;
    drawing::check_view(&run, &view)?;
    let status = RunStatus::for_stored(&run);
    let scene = with_spinner("analysing", || Scene::new(&run, &slice, &view.query, status, None));
    ImageRenderer::new(&graphics)?.save(&scene, &view, size.unwrap_or(snapshot_size), &output)?;
    // The process is about to exit, and freeing a large run would take longer than drawing it.
    std::mem::forget((run, slice));
    Ok(())
}
