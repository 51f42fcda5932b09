//! `rankscope animate`: saves the dashboard of a run, from its first step to its last, as a GIF or an animated PNG.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rankscope_config::options::{ImageSize, Options};
use rankscope_viewer::Animation;

use crate::drawing;
use crate::option_flags::ViewFlags;
use crate::recording::{Recording, load};
use crate::source::Source;

const EXAMPLES: &str = "\
Examples:
  rankscope animate out -o run.gif
  rankscope animate out -o start.png --steps 1..100 --frames 25 --fps 5";

#[derive(Args)]
#[command(before_help = EXAMPLES)]
pub(crate) struct AnimateArgs {
    #[command(flatten)]
    source: Source,
    /// The GIF or animated PNG to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// How many images the animation has, unless the recording has too few steps or too coarse a resolution
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    frames: u64,
    /// How many images are shown per second
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=50))]
    fps: u16,
    /// The animation's width and height, in pixels
    #[arg(long, value_name = "WxH", default_value = "1280x720")]
    size: ImageSize,
    #[command(flatten)]
    flags: ViewFlags,
}

pub(crate) fn animate(
    AnimateArgs { mut source, output, frames, fps, size, flags }: AnimateArgs,
) -> Result<()> {
    let options = Options { snapshot_size: size, ..drawing::resolve_options(&flags, &mut source)? };
    // `.apng` is accepted as another name for `.png`, but the error does not suggest it.
    if output.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("apng")) {
        drawing::check_format(&output, &["gif", "png"])?;
    }
    let Recording { run, slice, .. } = load(&source)?;
    drawing::check_view(&run, &options.view)?;
    let animation = Animation::new(&run, &slice, frames);
    let style = ProgressStyle::with_template("rankscope: drawing {wide_bar} {percent}%, {eta} left")?;
    let progress = ProgressBar::new(animation.progress_total()).with_style(style);
    Ok(animation.save(&output, &options, fps, || progress.inc(1))?)
}
