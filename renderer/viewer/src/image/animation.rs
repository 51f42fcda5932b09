//! A run as an animated PNG or GIF, with scales that hold still.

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

/// From 1 to 30, for the best colours to the least time.
const GIF_SPEED: i32 = 20;

pub struct Animation<'a> {
    run: &'a Run,
    /// The positions in each frame.
    frames: Vec<Range<u64>>,
}

impl<'a> Animation<'a> {
    /// At most `most_frames` of the steps in `slice`; fewer where the recording is coarser.
    pub fn new(run: &'a Run, slice: &Slice, most_frames: u64) -> Self {
        let all = Strip::new(run, run.max_progress(), 0, &[]).positions().unwrap_or(0..1);
        let Range { mut start, end } = slice.range.map_or(all, |window| window.positions());
        let (width, mut frames) = ((end - start).div_ceil(most_frames.max(1)), Vec::new());
        while start < end {
            let frame = Slice::widened(run, start..(start + width).min(end));
            start = frame.end;
            frames.push(frame);
        }
        Self { run, frames }
    }

    /// How often [`Self::save`] reports progress: each frame is worked out once for the scales, and once to be drawn.
    pub fn progress_total(&self) -> u64 {
        2 * self.frames.len() as u64
    }

    /// A GIF if `path` ends in `.gif`, else a PNG.
    pub fn save(
        &self,
        path: &Path,
        options: &Options,
        frames_a_second: u16,
        advance: impl Fn(),
    ) -> Result<(), Error> {
        let mut camera = ImageRenderer::new(&options.graphics)?;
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
            .reduce(|all, own| Scales::joined(&all, &own));
        let (scales, size) = (scales.unwrap_or_default(), options.snapshot_size);
        let pictures = scenes().map(|mut scene| {
            scene.scales = scales.clone();
            let rgb = camera.rgb(&scene, &options.view, size);
            advance();
            rgb.map_err(std::io::Error::other)
        });
        let written = match path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gif")) {
            true => gif(&mut file, size, frames_a_second, pictures),
            false => png(&mut file, size, frames_a_second, pictures),
        };
        written.and_then(|()| file.flush()).map_err(Error::save(path))
    }
}

type Picture = std::io::Result<Vec<u8>>;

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
