//! Tests of how the Machine pane draws a rank's threads on the cores where they ran.

use egui::Vec2;
use rankscope_dashboard::{Dashboard, RunStatus};
use rankscope_model::record::Record;
use rankscope_store::run::Run;
use rankscope_tests::Synthetic;

use crate::dashboard::Window;

#[test]
fn a_thread_is_drawn_on_the_core_where_it_ran_and_selects_its_rank() {
    let synthetic =
        Synthetic { grid: [2, 1, 1], ranks_per_node: 4, patches: [1, 1], frames: 4, steps_per_frame: 1 };
    let mut run = Run::default();
    for mut record in synthetic.records() {
        if let Record::Batch(batch) = &mut record
            && batch.rank == 1
        {
            for data in batch.frames.iter_mut().map(|frame| &mut frame.data) {
                let (&task, &time) = data.tasks.iter().next().unwrap();
                data.thread_tasks = [((0, task), time), ((1, task), time)].into_iter().collect();
                data.thread_cpus = [((0, 1), 9), ((1, 2), 1), ((1, 3), 8)].into_iter().collect();
            }
        }
        run.apply(record);
    }
    let mut window = Window::open(run, RunStatus::Finished, Dashboard::default(), Vec2::new(1920.0, 1080.0));
    let texts = window.texts();
    let centre = |wanted: &str| texts.iter().find(|(text, ..)| text == wanted).unwrap().1.center();
    let core_of = |label: &str| {
        let distance = |cpu: &u32| centre(&format!("CPU {cpu}")) - centre(label);
        (0..4).filter(|cpu| distance(cpu).y > 0.0).min_by_key(|cpu| distance(cpu).length() as u32)
    };
    assert_eq!(["r1 t0", "r1 t1"].map(core_of), [Some(1), Some(3)]);
    window.click(centre("r1 t1"));
    assert_eq!(window.selected(), "1");
}
