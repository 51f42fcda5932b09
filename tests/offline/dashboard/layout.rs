//! Checks that no text overlaps another or is clipped, for several numbers of ranks, views and window sizes.

use egui::vec2;
use rankscope_config::options::Options;
use rankscope_dashboard::{Dashboard, RunStatus, StepSelection};
use rankscope_tests::Synthetic;

use crate::dashboard::Window;

const VIEWS: [&[(&str, &str)]; 4] = [
    &[],
    &[
        ("application", "tasks"),
        ("select", "0"),
        ("charts", "mpi,bytes,resident memory"),
        ("traffic", "time"),
    ],
    &[("application", "ranks"), ("roll-up", "node"), ("order", "rank"), ("traffic-kind", "collective")],
    &[
        ("zoom-machine", "3.3,0.4,0.4"),
        ("zoom-application", "2"),
        ("zoom-communication", "5,0.3,0.3"),
        ("zoom-steps", "2"),
    ],
];

#[test]
fn no_text_overlaps_or_is_clipped() {
    for (grid, ranks_per_node) in [([1, 1, 1], 1), ([2, 2, 1], 4), ([4, 4, 4], 16), ([16, 16, 16], 128)] {
        let run = Synthetic { grid, ranks_per_node, patches: [2, 1], frames: 2, steps_per_frame: 8 };
        let mut window = Window::open(run.run(), RunStatus::Live, Dashboard::default(), vec2(1280.0, 720.0));
        for (view, size) in VIEWS
            .into_iter()
            .flat_map(|view| [vec2(1280.0, 720.0), vec2(1440.0, 810.0)].map(|size| (view, size)))
        {
            let mut options = Options::default();
            view.iter().for_each(|(name, value)| options.set(name, value).unwrap());
            window.0.set_size(size).state_mut().dashboard =
                Dashboard::new(options.view, StepSelection::Whole);
            window.settle();
            let texts = window.texts();
            assert!(texts.len() > 50);
            for (index, (text, rect, clip)) in texts.iter().enumerate() {
                let case = format!("'{text}' at {rect} with {grid:?} ranks, {view:?}, {size}");
                assert!(clip.expand(1.0).contains_rect(*rect), "clipped: {case}");
                let other =
                    texts[..index].iter().find(|other| other.1.shrink(0.75).intersects(rect.shrink(0.75)));
                assert_eq!(other, None, "overlap: {case}");
            }
        }
    }
}
