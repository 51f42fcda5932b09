//! Tests of the Timeline pane, on generated traces.

use egui::{Key, Vec2};
use rankscope_dashboard::{Dashboard, Request, RunStatus};
use rankscope_model::steering::Command;
use rankscope_tests::{Synthetic, SyntheticTrace};

use crate::dashboard::{MACHINE, STEPS, Window};
use crate::traces::RUN;

const SIZE: Vec2 = Vec2::new(1920.0, 1080.0);

fn window(run: Synthetic, slow_rank: u32) -> Window {
    Window::open(SyntheticTrace::new(run, slow_rank).run(), RunStatus::Finished, Dashboard::default(), SIZE)
}

#[test]
fn a_row_says_for_whom_its_rank_waits_and_selects_it() {
    let mut window = window(RUN, 9);
    // Rank 10 waits for rank 9's message, and so is the last to enter the collective.
    window.assert_shows("waits 40%, most for r9", 1);
    window.assert_shows("waits 40%, most for r10", 14);
    window.click(window.at(STEPS, 0.5, 6.5 / 16.0));
    assert_eq!(window.selected(), "6");
    window.key(Key::L);
    window.assert_shows("critical path", 0);
    window.press("Timeline");
    window.assert_shows("waits 40%, most for r10", 14);
}

#[test]
fn among_thousands_of_ranks_the_late_one_and_a_selected_one_have_rows() {
    let mut window = window(Synthetic { grid: [64, 64, 1], ranks_per_node: 64, frames: 4, ..RUN }, 2500);
    window.assert_shows("the one that causes most waiting is drawn", 1);
    window.assert_shows("causes 262 s", 1);
    window.click(window.at(MACHINE, 0.3, 0.3));
    assert_ne!(window.selected(), "");
    assert!(window.texts().len() < 1000);
}

#[test]
fn a_live_window_asks_for_a_trace_without_a_steering_hook() {
    let mut window = Window::open(RUN.run(), RunStatus::Live, Dashboard::default(), SIZE);
    window.press("Trace");
    assert!(matches!(window.0.state().requests[..], [Request::Steer(Command::Trace(1000))]));
}
