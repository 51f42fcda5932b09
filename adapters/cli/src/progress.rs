//! Shows a progress bar on a terminal while work takes more than a second.

use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, bounded};
use indicatif::{ProgressBar, ProgressStyle};
use rankscope_log::OrLog;

/// Quicker work shows no bar.
const DELAY: Duration = Duration::from_secs(1);
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

/// Runs `work`. Meanwhile `done_and_total` is asked how far it is, and the bar says that rankscope is `doing` it.
/// The bar is removed at the end.
pub(crate) fn with_bar<T>(
    doing: &str,
    done_and_total: impl Fn() -> (u64, u64) + Send,
    work: impl FnOnce() -> T,
) -> T {
    show(&format!("rankscope: {doing} {{wide_bar}} {{percent}}%"), done_and_total, work)
}

/// Works as [`with_bar`] does, for work whose length is not known.
pub(crate) fn with_spinner<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    show(&format!("rankscope: {doing} {{spinner}}"), || (0, 0), work)
}

fn show<T>(template: &str, done_and_total: impl Fn() -> (u64, u64) + Send, work: impl FnOnce() -> T) -> T {
    let (working, finished) = bounded::<()>(0);
    let is_working_after = move |wait| finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    let draw = move || {
        if !is_working_after(DELAY) {
            return;
        }
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style);
        loop {
            let (done, total) = done_and_total();
            bar.update(|state| {
                state.set_len(total.max(1));
                state.set_pos(done);
            });
            if !is_working_after(REFRESH_INTERVAL) {
                break bar.finish_and_clear();
            }
        }
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, draw).or_log("start the progress bar");
        // The channel closes when the work returns or panics.
        let _working = working;
        work()
    })
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn the_bar_begins_after_a_second_of_work() {
        let ((asked, when), started) = (crossbeam_channel::unbounded(), Instant::now());
        let done_and_total = move || (asked.send(Instant::now()).map_or(0, |()| 1), 2);
        let first_asked = with_bar("testing", done_and_total, || when.recv_timeout(Duration::from_secs(60)));
        assert!(first_asked.unwrap() - started >= DELAY);
    }
}
