//! Tests of the advice in the dashboard: the preview of a rebalancing, and the name of the communication
//! pattern above the matrix.

use rankscope_analysis::rebalance;
use rankscope_config::view::Query;
use rankscope_dashboard::{RunStatus, Scene};
use rankscope_model::text::percent;
use rankscope_store::Reader;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_tests::source;

use crate::dashboard::{APPLICATION, FLAT, Window};

#[test]
fn the_menu_previews_a_rebalancing_whose_patches_belong_to_their_new_owners() {
    let (mut window, run) = (Window::on(FLAT), FLAT.run());
    let slice = Slice::whole(&run);
    let plan = rebalance::plan(&run, &slice).unwrap();
    window.assert_shows("4 × 4", 1);
    window.assert_shows("faded patches stay", 0);

    window.press("patches ▾");
    window.press("preview rebalancing");
    window.key(egui::Key::Escape);
    assert_eq!(window.dashboard().view.options(), [("rebalance", "true".into())]);
    window.assert_shows(&format!("{} → {}", percent(plan.present), percent(plan.predicted)), 1);
    window.assert_shows("faded patches stay", 1);

    let first = &plan.moves[0];
    let [x, y] =
        [0, 1].map(|axis| first.patch.bounds[axis][0].0.midpoint(first.patch.bounds[axis][1].0) as f32);
    window.click(window.at(APPLICATION, x, 1.0 - y));
    assert_eq!(window.selected(), first.to.to_string());
}

#[test]
fn a_scene_without_advice_does_not_call_a_run_sound() {
    let mut run = Run::default();
    let path = source("tests/fixtures/recordings/planted/by-hand/segment-001.rankscope");
    Reader::new(path).apply_to(&mut run).unwrap();
    let (slice, query) = (Slice::whole(&run), Query::default());
    assert!(Scene::new(&run, &slice, &query, RunStatus::Finished, None).headline().contains("by hand"));
    let headline = Scene::without_advice(&run, &slice, &query, RunStatus::Finished).headline().to_owned();
    assert!(headline.contains("still being analysed"), "{headline}");
}
