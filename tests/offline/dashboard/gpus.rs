//! Tests of how the Machine pane draws a node's GPUs, on recordings of simulated ones.

use egui::Vec2;
use rankscope_dashboard::{Dashboard, RunStatus};

use crate::dashboard::Window;
use crate::gpus::recorded;

fn window(case: &str) -> Window {
    Window::open(recorded(case), RunStatus::Finished, Dashboard::default(), Vec2::new(1920.0, 1080.0))
}

#[test]
fn a_gpus_card_names_its_fault_and_selects_its_ranks() {
    for (case, label, selected) in [
        ("throttled", "throttled 40%", "2"),
        ("shared", "shared by 4", "0-3"),
        ("distant", "far from r1", "1"),
    ] {
        let mut window = window(case);
        let (_, rect, _) = window.texts().into_iter().find(|(text, ..)| text == label).expect(label);
        window.click(rect.center());
        assert_eq!(window.selected(), selected);
    }
}

#[test]
fn only_a_gpu_of_the_job_is_called_unused() {
    let unused = |case| window(case).texts().iter().filter(|(text, ..)| text == "unused").count();
    assert_eq!(["shared", "only-one", "clean"].map(unused), [3, 0, 0]);
}
