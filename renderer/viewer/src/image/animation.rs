//! Saves a run as an animated PNG or GIF. Each *frame*, or picture, of the animation is the dashboard for one
//! range of steps. All frames share their colour scales, so that a colour means the same value throughout.
//!
//! A *slice* is each rank's data, summed over a range of steps. A *scene* is the analysed data that one
//! picture shows. A *tick* is 10 ms, the unit that replaces steps in a run that has none.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use rankscope_analysis::strip::Strip;
use rankscope_config::options::{ImageSize, Options};
use rankscope_dashboard::{RunStatus, Scales, Scene};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::{ImageRenderer, png_encoder};
use crate::Error;

/// The speed of the GIF's colour quantisation, from 1 (best colours) to 30 (least time).
const GIF_SPEED: i32 = 20;

/// A run's steps, divided into the frames of an animation.
pub struct Animation<'a> {
    run: &'a Run,
    /// Each frame's range of positions on the timeline, counted in steps, or in ticks if the run has no
    /// steps.
    frames: Vec<Range<u64>>,
}

impl<'a> Animation<'a> {
    /// Divides the steps of `slice` into at most `most_frames` frames. There are fewer where the recording
    /// has a coarser resolution.
    pub fn new(run: &'a Run, slice: &Slice, most_frames: u64) -> Self {
        let all = Strip::new(run, run.max_progress(), 0, &[]).positions().unwrap_or(0..1);
        let Range { mut start, end } = slice.range.map_or(all, |range| range.positions());
        let (width, mut frames) = ((end - start).div_ceil(most_frames.max(1)), Vec::new());
        while start < end {
            let frame = Slice::widened(run, start..(start + width).min(end));
            start = frame.end;
            frames.push(frame);
        }
        Self { run, frames }
    }

    /// How many times [`Self::save`] reports progress. Each frame is analysed twice: once to find the common
    /// scales, and once to be drawn.
    pub fn progress_total(&self) -> u64 {
        2 * self.frames.len() as u64
    }

    /// Writes a GIF if `path` ends in `.gif`, and otherwise an animated PNG. Calls `advance` to report
    /// progress.
    pub fn save(
        &self,
        path: &Path,
        options: &Options,
        frames_per_second: u16,
        advance: impl Fn(),
    ) -> Result<(), Error> {
        let mut renderer = ImageRenderer::new(&options.graphics)?;
        let mut file = BufWriter::new(File::create(path).map_err(Error::save(path))?);
        let scenes = || {
            self.frames.iter().map(|positions| {
                let slice = Slice::at(self.run, positions.clone());
                Scene::new(self.run, &slice, &options.view.query, RunStatus::for_stored(self.run), None)
            })
        };
        let scales = scenes()
            .inspect(|_| advance())
            .map(|scene| scene.scales)
            .reduce(|all, own| Scales::union(&all, &own));
        let (scales, size) = (scales.unwrap_or_default(), options.snapshot_size);
        let pictures = scenes().map(|mut scene| {
            scene.scales = scales.clone();
            let rgb = renderer.rgb(&scene, &options.view, size);
            advance();
            rgb.map_err(std::io::Error::other)
        });
        let written = match path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gif")) {
            true => gif(&mut file, size, frames_per_second, pictures),
            false => png(&mut file, size, frames_per_second, pictures),
        };
        written.and_then(|()| file.flush()).map_err(Error::save(path))
    }
}

/// The RGB pixels of one frame, or the reason why it could not be drawn.
type Picture = std::io::Result<Vec<u8>>;

/// Writes an animated PNG that loops for ever, with `rate` frames a second.
fn png(
    file: impl Write,
    size: ImageSize,
    rate: u16,
    pictures: impl ExactSizeIterator<Item = Picture>,
) -> std::io::Result<()> {
    let mut encoder = png_encoder(file, size);
    encoder.set_animated(pictures.len() as u32, 0)?;
    encoder.set_frame_delay(1, rate)?;
    let mut writer = encoder.write_header()?;
    for rgb in pictures {
        writer.write_image_data(&rgb?)?;
    }
    Ok(writer.finish()?)
}

/// Writes a GIF that loops for ever, with `rate` frames a second.
fn gif(
    file: impl Write,
    size: ImageSize,
    rate: u16,
    pictures: impl Iterator<Item = Picture>,
) -> std::io::Result<()> {
    let [width, height] = size.0.map(|side| side as u16);
    let mut encoder = gif::Encoder::new(file, width, height, &[]).map_err(std::io::Error::other)?;
    encoder.set_repeat(gif::Repeat::Infinite).map_err(std::io::Error::other)?;
    for rgb in pictures {
        let frame =
            gif::Frame { delay: 100 / rate, ..gif::Frame::from_rgb_speed(width, height, &rgb?, GIF_SPEED) };
        encoder.write_frame(&frame).map_err(std::io::Error::other)?;
    }
    encoder.into_inner().map(drop).map_err(std::io::Error::other)
}
