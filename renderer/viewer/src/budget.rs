//! Limits the CPU time that the window that a running job opens takes while nobody uses it.
//!
//! Where ranks fill every core, the window runs on a rank's core, and all other ranks wait for that rank. A
//! share of one CPU therefore slows the whole job by about the same share.
//!
//! A *scene* is the analysed data that one picture shows.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Returns the CPU time that all threads of the renderer have used.
pub type CpuClock = fn() -> Duration;

/// The share of one CPU for refreshing an untouched window.
const CPU_SHARE: f64 = 0.015;
/// An untouched window is refreshed no more often than this, however little that costs.
const MIN_INTERVAL: Duration = Duration::from_millis(250);
/// Drawings within this time of the first are not charged. They also rasterise the fonts, and charging that
/// would delay the first picture with data by many seconds.
const START: Duration = Duration::from_secs(1);
/// The window counts as in use for this long after an input.
const IN_USE: Duration = Duration::from_secs(3);

/// The CPU budget of one window, shared by the thread that draws and the thread that builds its scenes.
pub(crate) struct CpuBudget {
    /// The clock is `None` outside a job, where there is no limit.
    clock: Option<CpuClock>,
    account: Mutex<Account>,
}

/// The CPU time that has been spent, expressed as the time until which the window must wait.
struct Account {
    /// When charging begins. It is `None` until the first work is done.
    charged_from: Option<Instant>,
    /// The time at which the CPU time spent so far falls back to [`CPU_SHARE`] of the elapsed time.
    repaid_at: Instant,
    /// When the latest work began.
    worked_at: Instant,
    /// Until this time the user counts as active, and work is neither charged nor delayed.
    in_use_until: Instant,
}

impl CpuBudget {
    pub(crate) fn new(clock: Option<CpuClock>) -> Self {
        Self { clock, account: Mutex::new(Account::new(Instant::now())) }
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the user is active, which lifts the limit for a few seconds.
    pub(crate) fn note_input(&self) {
        self.account().in_use_until = Instant::now() + IN_USE;
    }

    /// Runs `work`, and charges its CPU time.
    pub(crate) fn charge<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(clock) = self.clock else { return work() };
        let (started, before) = (Instant::now(), clock());
        let result = work();
        let cost = clock().saturating_sub(before);
        self.account().charge(started, cost);
        result
    }

    /// How long new data must wait before it is drawn, unless an input comes first.
    pub(crate) fn delay(&self) -> Duration {
        self.clock.map_or(Duration::ZERO, |_| self.account().delay(Instant::now()))
    }
}

impl Account {
    fn new(now: Instant) -> Self {
        Self { charged_from: None, repaid_at: now, worked_at: now, in_use_until: now }
    }

    /// Adds work that began at `started` and took the CPU time `cost`.
    fn charge(&mut self, started: Instant, cost: Duration) {
        self.worked_at = started;
        if started >= self.in_use_until.max(*self.charged_from.get_or_insert(started + START)) {
            self.repaid_at = self.repaid_at.max(started) + cost.div_f64(CPU_SHARE);
        }
    }

    /// How long after `now` the next refresh may begin.
    fn delay(&self, now: Instant) -> Duration {
        if now < self.in_use_until {
            return Duration::ZERO;
        }
        self.repaid_at.max(self.worked_at + MIN_INTERVAL).saturating_duration_since(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns an account whose first drawing was slow, and the time at which charging begins.
    fn after_the_start() -> (Account, Instant) {
        let opened = Instant::now();
        let mut account = Account::new(opened);
        account.charge(opened, START);
        assert_eq!(account.delay(opened), MIN_INTERVAL);
        (account, opened + START)
    }

    #[test]
    fn an_untouched_window_keeps_to_its_share_whatever_a_refresh_costs() {
        for cost in [10, 40, 3000].map(Duration::from_millis) {
            let (mut account, start) = after_the_start();
            let mut now = start;
            for _ in 0..1000 {
                account.charge(now, cost);
                now += cost;
                now += account.delay(now);
            }
            let share = (cost * 1000).div_duration_f64(now - start);
            assert!((0.98 * CPU_SHARE..=1.001 * CPU_SHARE).contains(&share), "{cost:?}: {share}");
        }
    }

    #[test]
    fn a_window_in_use_is_neither_delayed_nor_charged() {
        let (mut account, now) = after_the_start();
        account.charge(now, Duration::from_secs(2).mul_f64(CPU_SHARE));
        assert_eq!(account.delay(now).as_secs_f64().round(), 2.0);
        account.in_use_until = now + IN_USE;
        account.charge(now, IN_USE);
        assert_eq!([now, now + IN_USE].map(|at| account.delay(at)), [Duration::ZERO; 2]);
    }
}
