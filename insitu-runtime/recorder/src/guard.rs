//! Keeps rankscope's failures away from the application. A problem becomes a warning, and a panic ends only the
//! recording of this rank.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use crate::state;

static FAILED: AtomicBool = AtomicBool::new(false);
/// Each cause of a warning that has occurred, with its text until that has been taken for rank 0.
static WARNINGS: Mutex<Vec<(&'static str, Option<String>)>> = Mutex::new(Vec::new());

/// Locks a mutex even if a panic has poisoned it, because the rank must still pass on other ranks' records.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Works as [`lock`] does, but returns `None` if the mutex is locked.
pub fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Queues a warning, unless this cause has been seen before. Rank 0 prints one per cause for the job.
#[cold]
pub fn warn(cause: &'static str, text: impl FnOnce() -> String) {
    let mut warnings = lock(&WARNINGS);
    if warnings.iter().all(|(seen, _)| *seen != cause) {
        warnings.push((cause, Some(text())));
    }
}

/// Returns the cause and the text of each warning that has not been taken yet.
pub fn take_warnings() -> Vec<(&'static str, String)> {
    lock(&WARNINGS).iter_mut().filter_map(|(cause, text)| Some((*cause, text.take()?))).collect()
}

/// Runs `work`. If it panics, this rank stops recording, a warning is queued, and the result is `None`.
#[inline(always)]
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(fail).ok()
}

#[cold]
fn fail(panic: Box<dyn Any + Send>) {
    FAILED.store(true, Ordering::Relaxed);
    state::stop_recording();
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    warn("internal", || format!("stopped recording after an internal error: {}", text.unwrap_or("unknown")));
}

/// Whether [`catch_panic`] has caught a panic in this process.
#[inline]
pub fn has_failed() -> bool {
    FAILED.load(Ordering::Relaxed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panics_become_one_warning_and_stop_the_recording() {
        assert_eq!(catch_panic(|| 7), Some(7));
        assert_eq!(catch_panic::<()>(|| panic!("first")), None);
        assert_eq!(catch_panic::<()>(|| panic!("second")), None);
        assert!(has_failed());
        let warnings: Vec<_> =
            take_warnings().into_iter().filter(|(cause, _)| *cause == "internal").collect();
        assert_eq!(warnings, [("internal", "stopped recording after an internal error: first".into())]);
    }
}
