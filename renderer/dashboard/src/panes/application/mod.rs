//! The Application pane: the best picture of the work that the run allows.

mod field_image;
mod grid;
mod ortho_camera;
mod patches;
mod tasks;

use rankscope_analysis::patches::Origin;
use rankscope_config::view::{Application, View};
use rankscope_model::text::{count, percent};

pub(crate) use self::patches::{Memory, cut_at};
use super::{Pane, Stage, legend, rank_bars};
use crate::canvas::Canvas;
use crate::scene::{Field, Preview, Scene};
use crate::theme;

/// With more ranks than this, the tasks are shown by rank rather than a bar for each rank.
const MOST_BARS: usize = 32;
/// With more than this, a grid is drawn as patches are.
const MOST_GRID_TILES: usize = 512;

/// Those that the scene has the data for, best first.
pub(crate) fn offered(scene: &Scene) -> Vec<Application> {
    let mut by_rank = [Application::Ranks, Application::Tasks];
    by_rank.rotate_left(usize::from(scene.site.locations.len() > MOST_BARS));
    let spatial = [
        scene.patches.as_ref().map(|_| Application::Patches),
        scene.grid.as_ref().map(|_| Application::Grid),
    ];
    // Changes have signs, so they do not stack into a bar.
    let by_rank = by_rank.into_iter().filter(|&it| !scene.is_difference || it == Application::Tasks);
    spatial.into_iter().flatten().chain(by_rank).collect()
}

pub(crate) fn shown(scene: &Scene, view: &View) -> Application {
    let offered = offered(scene);
    if offered.contains(&view.application) { view.application } else { offered[0] }
}

/// The boxes that are shown, if any are.
pub(crate) fn field<'a>(scene: &'a Scene, view: &View) -> Option<&'a Field> {
    match shown(scene, view) {
        Application::Patches => scene.patches.as_ref(),
        Application::Grid => {
            scene.grid.as_ref().map(|grid| &grid.1).filter(|it| it.blocks.len() > MOST_GRID_TILES)
        }
        _ => None,
    }
}

pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    scene: &Scene,
    view: &View,
    memory: &mut Memory,
) -> Stage {
    let (mut body, kind) = (pane.body, shown(scene, view));
    let patches = scene.patches.as_ref().filter(|_| kind == Application::Patches);
    let (scale, caption, lacks_values) = match patches {
        Some(field) => (&scene.scales.patch, patch_caption(scene, field), field.lacks_values),
        None => (&scene.scales.rank, scene.rank_caption(), scene.values.iter().any(|value| value.is_nan())),
    };
    if kind != Application::Tasks {
        let has_moves = patches.and(scene.preview.as_ref()).is_some_and(|preview| preview.has_moves);
        let caption = if has_moves { format!("{caption}; faded patches stay") } else { caption.clone() };
        legend::colour_bar(canvas, &mut body, scale, &caption, &legend::missing(canvas, lacks_values));
    }
    let dims = scene.grid.as_ref().map_or(&[][..], |grid| &grid.0);
    let subject = match kind {
        Application::Patches => count(patches.map_or(0, |field| field.blocks.len()), "patch"),
        Application::Grid => {
            format!("grid {}", dims.iter().map(u32::to_string).collect::<Vec<_>>().join(" × "))
        }
        Application::Tasks => "tasks by rank".into(),
        _ => "time by rank".into(),
    };
    let (stage, how) = match (field(scene, view), kind) {
        (Some(field), _) => {
            let subject =
                patches::Subject { scene, field, scale, caption: &caption, are_patches: patches.is_some() };
            patches::show(canvas, body, &subject, view, memory)
        }
        (None, Application::Grid) => {
            (grid::show(canvas, body, scene, dims, view.zoom_application), String::new())
        }
        (None, Application::Tasks) => tasks::show(canvas, body, scene, view.zoom_application),
        (None, _) => (
            rank_bars::show(canvas, body, scene, view.zoom_application.span(1), (&scene.values, scale)),
            String::new(),
        ),
    };
    let whole =
        [&*subject, &how].into_iter().filter(|words| !words.is_empty()).collect::<Vec<_>>().join(", ");
    match scene.preview.as_ref().filter(|_| patches.is_some()) {
        Some(Preview { notes: [long, short], .. }) => {
            pane.title(canvas, "Application", theme::TITLE, &[&format!("{long}; {whole}"), long, short])
        }
        None => pane.title(
            canvas,
            "Application",
            theme::TITLE,
            &[&whole, if how.is_empty() { &subject } else { &how }],
        ),
    }
    stage
}

fn patch_caption(scene: &Scene, field: &Field) -> String {
    let own = scene.metric_caption("patch");
    match field.origin {
        Origin::Owner => format!("{} (the owner's)", scene.rank_caption()),
        Origin::Patch { estimated: ..0.005 } => own,
        Origin::Patch { estimated: 0.995.. } => format!("{own}; estimated by cell count"),
        Origin::Patch { estimated } => format!("{own}; {} estimated by cell count", percent(estimated)),
    }
}
