//! Builds a window's *scenes*, the analysed data that one picture shows. It runs on a thread of its own, so
//! that the window stays responsive however large the run is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rankscope_dashboard::Scene;

use crate::budget::CpuBudget;
use crate::shared_run::{SceneRequest, SharedRun};

/// The shortest wait between two checks for new data.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// New data is drawn no more often than this, even in a window that is in use.
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);

/// Sends a scene for the latest of the `requests`, and another whenever the run has new data and `budget`
/// allows it. Calls `wake` after each. Returns when the window closes either channel.
pub(crate) fn run(
    shared_run: &SharedRun,
    budget: &CpuBudget,
    requests: &Receiver<SceneRequest>,
    scenes: &Sender<Arc<Scene>>,
    wake: impl Fn(),
) {
    let Ok(mut request) = requests.recv() else { return };
    // The first picture of a large run does not wait for the advice.
    let mut earlier = budget.charge(|| shared_run.quick_scene(&request)).map(Arc::new);
    if let Some(scene) = &earlier
        && scenes.send(scene.clone()).is_ok()
    {
        wake();
    }
    loop {
        let started = Instant::now();
        let (scene, version) = budget.charge(|| shared_run.scene(&request, earlier.as_deref()));
        let scene = earlier.insert(Arc::new(scene));
        if scenes.send(scene.clone()).is_err() {
            return;
        }
        wake();
        // No records are applied while a scene is built, so pause three times as long as the building took.
        let next_update = Instant::now() + UPDATE_INTERVAL.max(started.elapsed() * 3);
        loop {
            // User input ends the budget's delay early, so the budget is polled.
            match requests.recv_timeout(budget.delay().clamp(POLL_INTERVAL, UPDATE_INTERVAL)) {
                Ok(new) => break request = requests.try_iter().last().unwrap_or(new),
                Err(RecvTimeoutError::Timeout)
                    if Instant::now() >= next_update
                        && budget.delay().is_zero()
                        && shared_run.version() != version =>
                {
                    break;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }
}
