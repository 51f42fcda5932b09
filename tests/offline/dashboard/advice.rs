//! Tests of the advice in the dashboard: the preview of a rebalancing, and the name of the communication
//! pattern above the matrix.

use rankscope_analysis::rebalance;
use rankscope_model::text::percent;
use rankscope_store::slice::Slice;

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
