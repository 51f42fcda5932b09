//! Tests of exploring a run in the window: selecting ranks, choosing metrics, zooming, and moving through the
//! steps.

use egui::{Event, Key, Modifiers, Shape};
use rankscope_analysis::text::findings;
use rankscope_config::view::{Cut, Orbit, Theme};
use rankscope_dashboard::Request;
use rankscope_store::slice::Slice;
use rankscope_tests::Synthetic;

use crate::dashboard::{APPLICATION, COMMUNICATION, FLAT, MACHINE, STEPS, Window};

impl Window {
    /// Whether the Machine, Application and Communication panes each have an outline in the selection's
    /// colour.
    fn marked_panes(&self) -> [bool; 3] {
        let pink = egui::Color32::from_rgb(255, 121, 198);
        [MACHINE, APPLICATION, COMMUNICATION].map(|pane| {
            let area = self.dashboard().pane_areas()[pane].expand(12.0);
            self.0.output().shapes.iter().any(|clipped| {
                matches!(clipped.shape, Shape::LineSegment { points, stroke } if stroke.color == pink && area.contains(points[0]))
            })
        })
    }
}

#[test]
fn a_click_in_any_pane_selects_in_all_and_the_pointer_hovers_in_all() {
    let mut window = Window::on(FLAT);
    assert_eq!(window.marked_panes(), [false; 3]);
    let rank_9 =
        window.texts().into_iter().find(|(text, rect, _)| text == "r9" && rect.max.x < 420.0).unwrap().1;
    for (point, rank) in [
        (rank_9.center(), "9"),
        (window.at(APPLICATION, 0.4, 0.9), "1"),
        (window.at(COMMUNICATION, 0.1, 0.97), "15"),
    ] {
        window.click(point);
        assert_eq!((window.selected().as_str(), window.marked_panes()), (rank, [true; 3]));
        assert_eq!(window.dashboard().selected_and_hovered(window.scene())[1], rank);
    }
    window.assert_shows("node003 · CPU 3 · 4 patches", 1);
    let corner = window.at(APPLICATION, 0.1, 0.9);
    window.drag(corner, corner, Modifiers::COMMAND);
    assert_eq!(window.selected(), "0,15");
    window.key(Key::Escape);
    assert_eq!((window.selected().as_str(), window.marked_panes()), ("", [false; 3]));
}

#[test]
fn a_box_selects_the_ranks_in_it_and_the_search_finds_ranks_hosts_and_switches() {
    let mut window = Window::on(FLAT);
    window.drag(window.at(APPLICATION, 0.01, 0.51), window.at(APPLICATION, 0.49, 0.99), Modifiers::NONE);
    assert_eq!(window.selected(), "0-1,4-5");
    window.assert_shows("on 2 nodes", 1);
    window.drag(window.at(COMMUNICATION, 0.2, 0.52), window.at(COMMUNICATION, 0.6, 0.73), Modifiers::SHIFT);
    assert_eq!(window.selected(), "8-11");
    for (typed, found) in
        [("NODE001 14", "4-7,14"), ("leaf0", "0-15"), ("003", "3"), ("e003", "12-15"), ("nowhere", "")]
    {
        window.key(Key::Slash);
        window.send([Event::Text(typed.into())]);
        // A letter that is typed into the search box must not act as a shortcut.
        window.key(Key::Q);
        window.key(Key::Enter);
        assert_eq!(window.selected(), found);
    }
    assert_eq!(window.0.state().requests, []);
}

#[test]
fn the_menus_project_any_metric_roll_it_up_and_choose_the_traffic() {
    let mut window = Window::on(FLAT);
    window.press("compute time ▾");
    window.press("task react");
    window.assert_shows("task react per patch, in total", 1);
    window.press("task react ▾");
    window.press("resident memory");
    window.assert_shows("resident memory per rank, mean (the owner's)", 1);
    // Each node has ranks with 500, 501, 502 and 503 MB.
    window.assert_shows("1.87 GiB", 4);
    window.press("by rank ▾");
    window.press("node");
    window.press("sum");
    window.key(Key::Escape);
    window.assert_shows("resident memory, mean: sum of each node's ranks", 2);
    assert!(window.texts().iter().filter(|(text, ..)| text == "1.87" || text == "1.87 GiB").count() == 16);

    window.press("point-to-point bytes ▾");
    window.press("collective");
    window.press("messages");
    window.key(Key::Escape);
    // Of a rank's 15 others, one is in its NUMA domain, two more on its node, and the rest under its switch.
    for share in ["7%", "13%", "80%"] {
        assert!(window.texts().iter().any(|(text, rect, _)| text == share && rect.min.y > 400.0), "{share}");
    }
    window.press("charts ▾");
    window.press("MPI_Allreduce");
    window.key(Key::Escape);
    window.assert_shows("MPI_Allreduce, per step", 1);
}

#[test]
fn steps_are_picked_scrubbed_and_played() {
    let mut window = Window::on(FLAT);
    let step = |window: &Window, number: f32| window.at(STEPS, (number - 0.5) / 40.0, 0.5);
    window.click(step(&window, 7.0));
    assert_eq!(window.scene().describe_steps(), "step 7");
    window.drag(step(&window, 11.0), step(&window, 15.0), Modifiers::NONE);
    assert_eq!(window.scene().describe_steps(), "steps 11–15");
    window.drag(step(&window, 13.0), step(&window, 23.0), Modifiers::NONE);
    assert_eq!(window.scene().describe_steps(), "steps 21–25");
    for (key, shown) in [
        (Key::ArrowRight, "steps 26–30"),
        (Key::Home, "steps 1–5"),
        (Key::End, "steps 36–40"),
        (Key::ArrowLeft, "steps 31–35"),
    ] {
        window.key(key);
        assert_eq!(window.scene().describe_steps(), shown);
    }
    window.key(Key::Home);
    window.0.key_press(Key::Space);
    let mut played: Vec<String> =
        (0..80).map(|_| (window.0.step(), window.scene().describe_steps()).1).collect();
    played.dedup();
    assert_eq!(played, (0..8).map(|at| format!("steps {}–{}", 5 * at + 1, 5 * at + 5)).collect::<Vec<_>>());
    window.press("Whole run");
    assert_eq!(window.scene().describe_steps(), "whole run");
}

#[test]
fn zooming_in_reveals_cores_and_ranks_and_a_drag_pans() {
    let mut window =
        Window::on(Synthetic { grid: [64, 32, 1], ranks_per_node: 4, patches: [2, 1], frames: 2, ..FLAT });
    let coarse = ["highest in each cell", "busiest pair of", "node › package › core"];
    coarse.iter().zip([1, 1, 0]).for_each(|(words, times)| window.assert_shows(words, times));
    for pane in [MACHINE, APPLICATION, COMMUNICATION] {
        window.send([Event::PointerMoved(window.at(pane, 0.3, 0.3))]);
        (0..6).for_each(|_| window.key(Key::Plus));
    }
    coarse.iter().zip([0, 0, 1]).for_each(|(words, times)| window.assert_shows(words, times));

    let before = window.dashboard().view.zoom_communication;
    assert!((before.span(0)[0] + 0.3 / 64.0 - 0.3).abs() < 1e-6, "what is under the pointer stays there");
    window.drag(window.at(COMMUNICATION, 0.7, 0.5), window.at(COMMUNICATION, 0.2, 0.5), Modifiers::NONE);
    assert!(
        (window.dashboard().view.zoom_communication.centre[0] - before.centre[0] - 0.5 / 64.0).abs() < 1e-6
    );
    window.key(Key::Num0);
    assert_eq!(window.dashboard().view.options(), []);
}

#[test]
fn slabs_are_left_whole_and_a_grid_from_the_messages_is_labelled_as_inferred() {
    Window::on(Synthetic { grid: [1, 1, 4], patches: [1, 1], frames: 4, ..FLAT }).assert_shows("cut at", 0);
    let mut window = Window::on(FLAT);
    window.press("patches ▾");
    window.press("grid");
    window.assert_shows("grid 4 × 4, inferred from the messages", 1);
}

#[test]
fn a_3d_domain_is_cut_through_its_highest_patch_and_can_be_turned() {
    let mut window = Window::on(Synthetic { grid: [4, 4, 4], ranks_per_node: 16, frames: 4, ..FLAT });
    window.assert_shows("cut at z = 0.625", 1);
    let centre = window.at(APPLICATION, 0.5, 0.5);
    window.drag(centre, centre + egui::vec2(60.0, 150.0), Modifiers::NONE);
    assert_eq!(window.dashboard().view.orbit, Orbit { azimuth: 0.0, elevation: 90.0 });
    // From above, the layer of ranks 32 to 47 lies open.
    window.click(centre + egui::vec2(10.0, -10.0));
    assert_eq!(window.selected(), "42");
    (0..12).for_each(|_| window.key(Key::OpenBracket));
    window.click(centre + egui::vec2(10.0, -10.0));
    assert_eq!(window.selected(), "26");
    window.key(Key::Z);
    assert_eq!(window.dashboard().view.slice, Cut::None);
    window.assert_shows("highest in front", 1);
}

#[test]
fn keys_give_the_help_the_other_theme_and_a_snapshot() {
    let mut window = Window::on(FLAT);
    window.key(Key::Questionmark);
    window.assert_shows("Keys and gestures", 1);
    window.key(Key::Escape);
    window.assert_shows("Keys and gestures", 0);
    [Key::T, Key::S, Key::Q].into_iter().for_each(|key| window.key(key));
    assert_eq!(window.dashboard().view.theme, Theme::Light);
    assert_eq!(window.0.state().requests, [Request::Snapshot, Request::Close]);
}

#[test]
fn a_click_on_a_finding_shows_its_evidence_in_every_pane() {
    let mut window = Window::on(FLAT);
    let run = FLAT.run();
    let finding = findings(&run, &Slice::whole(&run)).remove(1);
    window.assert_shows(&finding.message, 0);
    let (_, chip, _) = window.texts().into_iter().find(|text| text.0 == "2 load imbalance").unwrap();
    window.click(chip.center());
    window.send([Event::PointerGone]);
    window.assert_shows(&finding.message, 1);
    let mut ranks = finding.ranks.clone();
    ranks.sort_unstable();
    assert_eq!(window.selected(), rankscope_model::text::ranges(&ranks));
    assert_eq!(window.dashboard().view.query.colour_by, format!("task {}", finding.task.unwrap()));
    window.assert_shows("late rank", 1);
    window.assert_shows("no waiting is known", 0);
}
