//! Tests of the window of `rankscope compare`, driven by egui_kittest on synthetic runs.

use egui::epaint::Shape;
use egui::{Event, Modifiers, PointerButton, Rect, Vec2};
use egui_kittest::Harness;
use rankscope_analysis::compare::{Comparison, Profile};
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::traffic::{Filter, Traffic};
use rankscope_config::view::{Measure, RankOrder, View};
use rankscope_dashboard::ComparisonView;
use rankscope_model::communication::TrafficKind;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_tests::Synthetic;

use crate::dashboard::FLAT;

/// Opens a comparison of runs like `template`, one for each number of frames in `lengths`. The synthetic hot
/// spot moves as a run goes on, so runs of different lengths differ in their `react` task.
fn open(lengths: &[u64], template: Synthetic) -> Harness<'static, ComparisonView> {
    let runs: Vec<Run> = lengths.iter().map(|&frames| Synthetic { frames, ..template }.run()).collect();
    let profile = |(run, at)| Profile::new(format!("run{at}"), run, &Slice::whole(run)).unwrap();
    let mut profiles: Vec<_> = runs.iter().zip(0..).map(profile).collect();
    let view =
        ComparisonView::new(Comparison::new(profiles.remove(0), profiles).unwrap(), runs, View::default());
    let show = |ui: &mut egui::Ui, view: &mut ComparisonView| {
        view.show(&mut ui.new_child(egui::UiBuilder::new().max_rect(ui.ctx().content_rect())));
    };
    let builder = Harness::builder().with_size(Vec2::new(1280.0, 720.0));
    let mut window =
        builder.with_context_setup(rankscope_dashboard::install_style).build_ui_state(show, view);
    window.run_steps(4);
    window
}

/// The bounds of each place where exactly this text is drawn.
fn places(window: &Harness<ComparisonView>, words: &str) -> Vec<Rect> {
    let place = |shape: &Shape| match shape {
        Shape::Text(text) if text.galley.text() == words => Some(text.visual_bounding_rect()),
        _ => None,
    };
    window.output().shapes.iter().filter_map(|clipped| place(&clipped.shape)).collect()
}

/// Clicks the last place where this text is drawn.
#[track_caller]
fn click(window: &mut Harness<ComparisonView>, words: &str) {
    let pos = places(window, words).last().expect(words).center();
    let press = |pressed| Event::PointerButton {
        pos,
        button: PointerButton::Primary,
        pressed,
        modifiers: Modifiers::NONE,
    };
    [Event::PointerMoved(pos), press(true), press(false), Event::PointerGone]
        .into_iter()
        .for_each(|event| window.event(event));
    window.run_steps(4);
}

#[test]
fn axes_fold_and_unfold_and_clicks_choose_a_run_a_page_and_a_metric() {
    let mut window = open(&[8, 2, 4], FLAT);
    let named = places(&window, "react").len();
    click(&mut window, "▾ compute");
    assert_eq!(places(&window, "react").len(), named - 1);
    click(&mut window, "▸ compute");
    assert_eq!(places(&window, "react").len(), named);

    let other = if window.state().title().contains("run1") { "run2" } else { "run1" };
    click(&mut window, other);
    click(&mut window, "Difference");
    click(&mut window, "MPI_Allreduce");
    assert_eq!(window.state().title(), format!("rankscope - {other} against run0 - MPI_Allreduce"));
    assert_eq!(places(&window, "change in MPI_Allreduce per rank, per step").len(), 1);
}

#[test]
fn a_run_minus_itself_is_zero_even_where_collectives_are_not_spread_over_pairs() {
    let run = Synthetic { grid: [16, 16, 1], frames: 4, ..FLAT }.run();
    let filter =
        Filter { kind: TrafficKind::Collective, measure: Measure::Bytes, task: None, order: RankOrder::Node };
    let traffic = |slice: &Slice| Traffic::new(&run.symbols, &RankMap::new(&run), slice, filter);
    let (whole, step) = (Slice::whole(&run), Slice::at(&run, 0..1));
    assert_eq!(traffic(&whole).minus(&traffic(&whole)).extreme(), 0.0);
    let bins = traffic(&step).minus(&traffic(&whole)).binned(0..1, 1..2, 64);
    assert_eq!(bins[0].unwrap().value, 8.0 - 32.0);
}
