//! Checks of the arguments that are shared by the subcommands that draw: `view`, `snapshot`, `animate`, `report`, `compare` and `model`.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::selection::Selection;
use rankscope_config::options::Options;
use rankscope_config::view::View;
use rankscope_dashboard::Scene;
use rankscope_store::run::Run;

use crate::option_flags::ViewFlags;
use crate::source::Source;

/// Combines the flags with the `RANKSCOPE_*` variables and the config file, and fails on the first bad value.
///
/// If the options name a topology file and `source` has none, it is added to `source`.
pub(crate) fn resolve_options(flags: &ViewFlags, source: &mut Source) -> Result<Options> {
    let (options, problems) = flags.resolve();
    if let Some(problem) = problems.first() {
        bail!("{problem}");
    }
    source.topology = source.topology.take().or(options.topology.clone());
    Ok(options)
}

/// Refuses view options that name something the run lacks, such as a metric, a task, a rank or a host.
pub(crate) fn check_view(run: &Run, view: &View) -> Result<()> {
    Scene::check(run, &view.query).map_err(|problem| anyhow!(problem))?;
    if !view.select.is_empty()
        && let (_, Some(unknown)) = Selection::parse(&RankMap::new(run), &view.select)
    {
        bail!("the run has no rank, host or switch '{unknown}' to select");
    }
    Ok(())
}

/// Returns the one of `formats` that is the file's extension. Refuses a name that has none of them.
pub(crate) fn check_format(path: &Path, formats: &[&'static str]) -> Result<&'static str> {
    let extension = path.extension().unwrap_or_default();
    formats.iter().copied().find(|format| extension.eq_ignore_ascii_case(format)).ok_or_else(|| {
        let (path, formats) = (path.display(), formats.join(" or ."));
        anyhow!("{path}: expected a name that ends in .{formats}; this command writes no other format")
    })
}
