//! Records the steps and the patches (boxes of the simulation's domain) that a framework gives.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rankscope_model::steps::StepSource;
use rankscope_recorder::guard::catch_panic;
use rankscope_recorder::host::Host;
use rankscope_recorder::patch::Patch;
use rankscope_recorder::{state, thread};

use crate::host::Process;
use crate::{auto_step, mpi_state, session, tree_progress};

/// Whether the wrappers only pass their calls on.
pub(super) static IS_OFF: AtomicBool = AtomicBool::new(false);

/// Runs a wrapper's own `work`, if this thread is the main thread of a recording and is outside MPI.
#[inline(never)]
pub(super) fn if_recording(work: impl FnOnce()) {
    if state::is_recording()
        && !IS_OFF.load(Relaxed)
        && thread::current().is_main()
        && !thread::current().is_in_mpi()
    {
        catch_panic(work);
    }
}

/// Ends the step with this number, unless it has ended already, or a hook or `step-on` decides on the steps.
pub fn end_step_once(number: i64) {
    end_step_unless(number, |last_number| last_number == number);
}

/// Ends a step with this number, unless a hook or `step-on` decides on the steps.
pub(super) fn end_step(number: i64) {
    end_step_unless(number, |_| false);
}

fn end_step_unless(number: i64, has_ended: impl Fn(i64) -> bool) {
    static ENDED_HERE: AtomicU64 = AtomicU64::new(0);
    if !state::is_recording() || !auto_step::is_auto() || thread::current().is_in_mpi() {
        return;
    }
    catch_panic(|| {
        let (now_ns, mut done) = (Process::now_after_closing_ticks(), (0, 0));
        session::with(now_ns, |session| {
            session.record(|cutter| done = cutter.steps_done());
            let (steps, last_number) = done;
            if steps == ENDED_HERE.load(Relaxed) && (steps == 0 || !has_ended(last_number)) {
                ENDED_HERE.store(steps + 1, Relaxed);
                session.step(StepSource::Framework, now_ns, Some(number), None);
            }
        });
        tree_progress::from_hook(now_ns);
    });
}

/// Makes a box the rank's only patch, and returns its ID. Only the first `axes` of the bounds count.
pub(super) fn set_box(axes: usize, lower: [f64; 3], upper: [f64; 3], cells: u64) -> u64 {
    let (id, now_ns) = (mpi_state::world_rank().into(), Process::now_after_closing_ticks());
    let patch = match axes {
        1 => Patch::new(id, [lower[0]], [upper[0]], cells),
        2 => Patch::new(id, [lower[0], lower[1]], [upper[0], upper[1]], cells),
        _ => Patch::new(id, lower, upper, cells),
    };
    session::with(now_ns, |session| session.record(|cutter| cutter.set_patches(&[patch], now_ns)));
    id
}
