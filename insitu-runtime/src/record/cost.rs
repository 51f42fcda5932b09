//! Measures what the hooks cost, on a sample of them.

use crate::clock;

/// A longer sample was interrupted, or ran into the closing of a frame, which is measured by itself.
pub const LONGEST_SAMPLE_NS: u64 = 2000;
/// A prime, so as not to fall in step with a loop of the application's.
const PERIOD: u32 = 251;

pub struct Meter {
    countdown: u32,
    /// Since the last sweep.
    pub cost_ns: u64,
}

impl Default for Meter {
    fn default() -> Self {
        Self { countdown: PERIOD, cost_ns: 0 }
    }
}

impl Meter {
    /// The time, if this hook is one to measure.
    #[inline(always)]
    pub fn start(&mut self) -> Option<u64> {
        self.countdown -= 1;
        (self.countdown == 0).then(|| self.restart())
    }

    #[cold]
    fn restart(&mut self) -> u64 {
        self.countdown = PERIOD;
        clock::now_ns()
    }

    /// Returns the time.
    pub fn stop(&mut self, started_ns: u64) -> u64 {
        let now_ns = clock::now_ns();
        let ns = now_ns.saturating_sub(started_ns + clock::reading_ns());
        self.cost_ns += ns.min(LONGEST_SAMPLE_NS) * u64::from(PERIOD);
        now_ns
    }
}
