//! Estimates what one thread's hooks cost, by timing one in 251.

use crate::host::Host;

/// Samples are capped at this. A longer one was interrupted, or cut a frame, which is measured separately.
const LONGEST_SAMPLE_NS: u64 = 2000;
/// The number of hooks per sample. It is prime, so that it does not fall in step with a loop of the
/// application.
const PERIOD: u32 = 251;

pub(crate) struct OverheadSampler {
    /// The number of hooks until the next one that is sampled.
    countdown: u32,
}

impl Default for OverheadSampler {
    fn default() -> Self {
        Self { countdown: PERIOD }
    }
}

impl OverheadSampler {
    /// Returns the time if this hook is to be measured. The caller then passes it to [`Self::stop`].
    #[inline(always)]
    pub(crate) fn start<H: Host>(&mut self) -> Option<u64> {
        self.countdown -= 1;
        if self.countdown == 0 { Some(cold_now_ns::<H>()) } else { None }
    }

    /// Ends a sample. Returns the time, and the estimated cost of a whole period of hooks.
    pub(crate) fn stop<H: Host>(&mut self, started_ns: u64) -> (u64, u64) {
        self.countdown = PERIOD;
        let now_ns = H::now_ns();
        let ns = now_ns.saturating_sub(started_ns + H::read_cost_ns());
        (now_ns, ns.min(LONGEST_SAMPLE_NS) * u64::from(PERIOD))
    }
}

/// Reads the clock out of line, to keep the hooks small. The C ABI tells callers that it never unwinds.
#[cold]
extern "C" fn cold_now_ns<H: Host>() -> u64 {
    H::now_ns()
}
