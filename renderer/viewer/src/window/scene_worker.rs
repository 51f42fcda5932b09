//! Works out the window's scenes on a thread of its own, so that a large run never holds up the pointer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use rankscope_dashboard::Scene;

use crate::budget::CpuBudget;
use crate::shared_run::{Feed, Wish};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// News is drawn no more often than this, even in a window that is in use.
const NEWS_INTERVAL: Duration = Duration::from_millis(100);

/// Delivers a scene for the latest wish, and another whenever the run has news and `budget` allows it,
/// until nobody wishes.
pub(crate) fn work(
    feed: &Feed,
    budget: &CpuBudget,
    wishes: &Receiver<Wish>,
    scenes: &Sender<Arc<Scene>>,
    wake: impl Fn(),
) {
    let Ok(mut wish) = wishes.recv() else { return };
    let mut earlier: Option<Arc<Scene>> = None;
    loop {
        let started = Instant::now();
        let (scene, state) = budget.charge(|| feed.scene(&wish, earlier.as_deref()));
        let scene = earlier.insert(Arc::new(scene));
        if scenes.send(scene.clone()).is_err() {
            return;
        }
        wake();
        // The run's messages wait while a scene is made, so they get most of the time.
        let next_news = Instant::now() + NEWS_INTERVAL.max(started.elapsed() * 3);
        loop {
            // An input ends the budget's delay, so it is asked again now and then.
            match wishes.recv_timeout(budget.delay().clamp(POLL_INTERVAL, NEWS_INTERVAL)) {
                Ok(new) => break wish = wishes.try_iter().last().unwrap_or(new),
                Err(RecvTimeoutError::Timeout)
                    if Instant::now() >= next_news && budget.delay().is_zero() && feed.state() != state =>
                {
                    break;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }
}
