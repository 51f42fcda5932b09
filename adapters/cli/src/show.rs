//! The verbs that draw.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use crossbeam_channel::{Receiver, bounded};
use indicatif::{ProgressBar, ProgressStyle};
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::selection::Selection;
use rankscope_config::options::{ImageSize, Options};
use rankscope_config::view::View;
use rankscope_dashboard::{RunStatus, Scene, StepSelection};
use rankscope_format::Segment;
use rankscope_log::log;
use rankscope_model::record::Record;
use rankscope_store::Reader;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_viewer::{Animation, ImageRenderer, WindowConfig};

use crate::arguments::{Source, ViewFlags};
use crate::pulse;
use crate::recording::{Recording, load};
use crate::remote::{self, Address};

const QUEUED_MESSAGES: usize = 1024;

/// A topology file may be among them.
pub fn options(flags: &ViewFlags, source: &mut Source) -> Result<Options> {
    let (options, problems) = flags.resolve();
    if let Some(problem) = problems.first() {
        bail!("{problem}");
    }
    source.topology = source.topology.take().or(options.topology.clone());
    Ok(options)
}

/// Refuses a view that names what the run lacks.
pub fn check(run: &Run, view: &View) -> Result<()> {
    Scene::check(run, &view.query).map_err(|problem| anyhow!(problem))?;
    if !view.select.is_empty()
        && let (_, Some(word)) = Selection::parse(&RankMap::new(run), &view.select)
    {
        bail!("the run has no rank, host or switch '{word}' to select");
    }
    Ok(())
}

/// Refuses a name whose ending is none of the `formats` that the command writes.
pub fn check_image_name(path: &Path, formats: &[&str]) -> Result<()> {
    let ending = path.extension().unwrap_or_default();
    ensure!(
        formats.iter().any(|format| ending.eq_ignore_ascii_case(format)),
        "{}: expected a name that ends in .{}; this command writes no other format",
        path.display(),
        formats.join(" or .")
    );
    Ok(())
}

pub fn snapshot(
    mut source: Source,
    step: Option<i64>,
    size: Option<ImageSize>,
    flags: &ViewFlags,
    output: &Path,
) -> Result<()> {
    forget_the_display();
    let Options { view, graphics, snapshot_size, .. } = options(flags, &mut source)?;
    // A name with no ending, such as /dev/stdout, promises no other format.
    if output.extension().is_some() {
        check_image_name(output, &["png"])?;
    }
    source.steps = step.map(|step| step..=step).or(source.steps);
    let Recording { run, slice, .. } = load(&source)?;
    check(&run, &view)?;
    let scene = Scene::new(&run, &slice, &view.query, RunStatus::for_stored(&run), None);
    ImageRenderer::new(&graphics)?.save(&scene, &view, size.unwrap_or(snapshot_size), output)?;
    // Freeing a large run piece by piece would take longer than drawing it.
    std::mem::forget((run, slice));
    Ok(())
}

pub fn animate(
    mut source: Source,
    (frames, rate): (u64, u16),
    size: ImageSize,
    flags: &ViewFlags,
    output: &Path,
) -> Result<()> {
    forget_the_display();
    let options = Options { snapshot_size: size, ..options(flags, &mut source)? };
    if output.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("apng")) {
        check_image_name(output, &["gif", "png"])?;
    }
    let Recording { run, slice, .. } = load(&source)?;
    check(&run, &options.view)?;
    let animation = Animation::new(&run, &slice, frames);
    let style = ProgressStyle::with_template("rankscope: drawing {wide_bar} {percent}%, {eta} left")?;
    let progress = ProgressBar::new(animation.progress_total()).with_style(style);
    Ok(animation.save(output, &options, rate, || progress.inc(1))?)
}

pub fn view(mut source: Source, remote_command: &str, flags: &ViewFlags) -> Result<()> {
    quiet_mesa();
    let options = options(flags, &mut source)?;
    let launches = source
        .segments
        .map(|_| ("segments", source.segment().map_or("all".into(), |number| number.to_string())));
    let topology = source.topology.as_ref().map(|path| ("topology", path.display().to_string()));
    let source_flags = launches.into_iter().chain(topology).collect();
    let (run, messages, is_written, setting) = if let Some(address) = Address::of(&source.folder)? {
        let (run, messages, steer) = remote::attach(address, remote_command, &source)?;

        (
            run,
            messages,
            Default::default(),
            WindowConfig { options, steer, snapshot_folder: ".".into(), source_flags },
        )
    } else {
        let Recording { run, reader, segment, .. } = load(&source)?;
        let is_written = pulse::watch(source.folder.clone(), segment);
        let (segment, is_running) = (Segment::find(&source.folder, segment)?, !run.complete);
        let setting = WindowConfig {
            options,
            steer: rankscope_format::control::connect(&segment),
            snapshot_folder: segment.snapshots(),
            source_flags,
        };
        (run, follow(reader, move || is_running), is_written, setting)
    };
    // A run that goes on may yet get the names.
    if run.complete {
        check(&run, &setting.options.view)?;
    }
    let window = source.steps.and_then(|numbers| Slice::for_steps(&run, &numbers)?.range);
    let steps = window.map_or(StepSelection::Follow, |window| StepSelection::Positions(window.positions()));
    Ok(rankscope_viewer::view_run(run, messages, is_written, steps, setting)?)
}

pub fn follow(mut reader: Reader, still_written: impl Fn() -> bool + Send + 'static) -> Receiver<Record> {
    let (sender, messages) = bounded(QUEUED_MESSAGES);
    std::thread::spawn(move || reader.follow(&sender, still_written).map_err(log));
    messages
}

/// Graphics drivers connect to any display that they hear of, and a stale one can hang them.
pub fn forget_the_display() {
    // SAFETY: no other thread has started.
    unsafe {
        std::env::remove_var("DISPLAY");
        std::env::remove_var("WAYLAND_DISPLAY");
    }
    quiet_mesa();
}

/// Mesa's device-selection layer looks for Wayland, and complains on batch nodes that it has no folder to
/// look in.
pub fn quiet_mesa() {
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}
