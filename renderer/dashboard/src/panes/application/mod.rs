//! The Application pane, which shows where in the application the work is.
//!
//! It has several views, and by default takes the best that the run has data for: the *places* at which a changing mesh
//! has had its work, the *patches* (boxes of the mesh), the ranks on their process grid or as a graph of neighbours, a heat
//! map by rank of tasks or of sampled functions, a flame graph, or a bar for each rank. A *field* is the set of boxes that
//! the first three views draw. A *scene* is the analysed data that one picture shows. A *task* is a named, timed part of the
//! program.

mod field_image;
mod flame;
mod graph;
mod grid;
mod heat_map;
mod ortho_camera;
mod patches;

use rankscope_analysis::patterns::Pattern;
use rankscope_analysis::projection::Origin;
use rankscope_config::view::{Application, View};
use rankscope_model::text::{count, percent};

pub(crate) use self::flame::{pane_height as flame_height, show_alone as show_flame_alone};
use self::patches::Blocks;
pub(crate) use self::patches::{ShapeCache, cut_at};
use super::{Pane, ZoomArea, legend, rank_bars};
use crate::canvas::Canvas;
use crate::scene::{Field, RebalancePreview, Scene};
use crate::theme;

/// With more ranks than this, the heat map of tasks is preferred to a bar for each rank.
const MAX_BARS: usize = 32;
/// A grid with more ranks than this is drawn like patches, which are binned, instead of as labelled tiles.
const MAX_GRID_TILES: usize = 512;

/// The views that the scene has the data for, best first.
pub(crate) fn offered(scene: &Scene) -> Vec<Application> {
    let mut by_rank = [Application::Ranks, Application::Tasks];
    by_rank.rotate_left(usize::from(scene.rank_map.locations.len() > MAX_BARS));
    let (patches, grid) = (
        scene.patches.as_ref().map(|_| Application::Patches),
        scene.grid.as_ref().map(|_| Application::Grid),
    );
    let functions = scene.by_function.as_ref().map(|_| Application::Functions);
    let flame = functions.filter(|_| !scene.is_difference).map(|_| Application::Flame);
    let (early, late) = if scene.prefers_functions() { (functions, None) } else { (None, functions) };
    // Differences can be negative, so they cannot be stacked into a bar.
    let by_rank = by_rank.into_iter().filter(|&it| !scene.is_difference || it == Application::Tasks);
    let (places, graph) = (
        scene.places.as_ref().map(|_| Application::Places),
        scene.graph.as_ref().map(|_| Application::Graph),
    );
    // A plane of ranks says more than their functions, which the Detail pane has too. A mere row of ranks does not.
    let is_plane = match &scene.grid {
        Some(grid) => grid.field.dimensions > 1,
        None => scene.patterns.iter().any(|pattern| matches!(pattern, Pattern::IrregularHalo { .. })),
    };
    let is_declared = scene.grid.as_ref().is_some_and(|grid| !grid.is_inferred);
    let (first, second, last) = match grid.or(graph) {
        ranks if is_plane && early.is_some() => (ranks, None, None),
        ranks if is_declared => (None, ranks, None),
        ranks => (None, None, ranks),
    };
    [places, patches, first, early, second]
        .into_iter()
        .flatten()
        .chain(by_rank)
        .chain(last)
        .chain(late)
        .chain(flame)
        .collect()
}

/// The view that is drawn: the user's choice if the scene offers it, and otherwise the best one.
pub(crate) fn shown(scene: &Scene, view: &View) -> Application {
    let offered = offered(scene);
    if offered.contains(&view.application) { view.application } else { offered[0] }
}

/// The field that the current view draws, if it draws one.
pub(crate) fn field<'a>(scene: &'a Scene, view: &View) -> Option<&'a Field> {
    match shown(scene, view) {
        Application::Patches => scene.patches.as_ref(),
        Application::Places => scene.places.as_ref().map(|(field, _)| field),
        Application::Grid => {
            scene.grid.as_ref().map(|grid| &grid.field).filter(|it| it.blocks.len() > MAX_GRID_TILES)
        }
        _ => None,
    }
}

/// Draws the pane with its title and legend, and returns the part that can be zoomed.
pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    scene: &Scene,
    view: &View,
    cache: &mut ShapeCache,
) -> ZoomArea {
    let (mut body, kind) = (pane.body, shown(scene, view));
    let patches = scene.patches.as_ref().filter(|_| kind == Application::Patches);
    let places = scene.places.as_ref().filter(|_| kind == Application::Places);
    let (scale, caption, lacks_values) = match (patches, places) {
        (Some(field), _) => (&scene.scales.patch, patch_caption(scene, field), field.lacks_values),
        (_, Some((_, scale))) => {
            (scale, format!("{}; estimated", scene.metric_caption("equal volume")), false)
        }
        _ => {
            (&scene.scales.rank, scene.rank_caption(), scene.shown_values.iter().any(|value| value.is_nan()))
        }
    };
    if !matches!(kind, Application::Tasks | Application::Functions | Application::Flame) {
        let has_moves = patches.and(scene.preview.as_ref()).is_some_and(|preview| preview.has_moves);
        let caption = if has_moves { format!("{caption}; faded patches stay") } else { caption.clone() };
        legend::colour_bar(canvas, &mut body, scale, &caption, &legend::missing(canvas, lacks_values));
    }
    let subject = match kind {
        Application::Patches => count(patches.map_or(0, |field| field.blocks.len()), "patch"),
        Application::Places => "where the changing mesh had its work".into(),
        Application::Grid => scene.grid.as_ref().map_or_else(String::new, |grid| {
            let dims = Vec::from_iter(grid.dims.iter().map(u32::to_string)).join(" × ");
            format!("grid {dims}{}", if grid.is_inferred { ", inferred from the messages" } else { "" })
        }),
        Application::Graph => "neighbours, inferred from the messages".into(),
        Application::Tasks => "tasks by rank".into(),
        Application::Functions => "functions by rank".into(),
        Application::Flame => "flame graph".into(),
        _ => "time by rank".into(),
    };
    // `how` describes the way in which the view was drawn, such as a cut or binning, for the title.
    let (zoom_area, how) = match (field(scene, view), kind) {
        (Some(field), _) => {
            let subject = patches::ColouredField {
                scene,
                field,
                scale,
                caption: &caption,
                blocks: patches
                    .map(|_| Blocks::Patches)
                    .or(places.map(|_| Blocks::Places))
                    .unwrap_or(Blocks::Ranks),
            };
            patches::show(canvas, body, &subject, view, cache)
        }
        (None, Application::Grid) if let Some(grid) = &scene.grid => {
            (grid::show(canvas, body, scene, grid, view.zoom_application), String::new())
        }
        (None, Application::Graph) if let Some(graph) = &scene.graph => {
            (graph::show(canvas, body, scene, graph, view.zoom_application), String::new())
        }
        (None, Application::Tasks) => {
            heat_map::show(canvas, body, scene, &scene.breakdown, view.zoom_application)
        }
        (None, Application::Functions) => heat_map::show(
            canvas,
            body,
            scene,
            scene.by_function.as_ref().unwrap_or(&scene.breakdown),
            view.zoom_application,
        ),
        (None, Application::Flame) => flame::show(canvas, body, scene, view.zoom_application),
        (None, _) => (
            rank_bars::show(canvas, body, scene, view.zoom_application.span(1), (&scene.shown_values, scale)),
            String::new(),
        ),
    };
    let whole =
        [&*subject, &how].into_iter().filter(|words| !words.is_empty()).collect::<Vec<_>>().join(", ");
    match scene.preview.as_ref().filter(|_| patches.is_some()) {
        Some(RebalancePreview { notes: [long, short], .. }) => {
            pane.title(canvas, "Application", theme::TITLE, &[&format!("{long}; {whole}"), long, short])
        }
        None => pane.title(
            canvas,
            "Application",
            theme::TITLE,
            &[&whole, if how.is_empty() { &subject } else { &how }],
        ),
    }
    zoom_area
}

/// The legend's caption for patches. It says whether their values were measured on them, estimated, or copied
/// from the rank that owns them.
fn patch_caption(scene: &Scene, field: &Field) -> String {
    let own = scene.metric_caption("patch");
    match field.origin {
        Origin::Owner => format!("{} (the owner's)", scene.rank_caption()),
        Origin::Patch { estimated: ..0.005 } => own,
        // A rank's only patch has all of its time.
        Origin::Patch { .. } if field.owned.iter().all(|blocks| blocks.len() <= 1) => own,
        Origin::Patch { estimated: 0.995.. } => format!("{own}; estimated by cell count"),
        Origin::Patch { estimated } => format!("{own}; {} estimated by cell count", percent(estimated)),
    }
}
