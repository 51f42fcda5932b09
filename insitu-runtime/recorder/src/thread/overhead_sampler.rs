//! Measures what the hooks cost, on a sample of them, which also note where their thread runs.

use crate::host::Host;

/// A longer sample was interrupted, or ran into the closing of a frame, which is measured by itself.
pub(crate) const LONGEST_SAMPLE_NS: u64 = 2000;
/// A prime, so as not to fall in step with a loop of the application's.
const PERIOD: u32 = 251;

pub(crate) struct OverheadSampler {
    countdown: u32,
    /// The rest of the countdown, while the next hook is wanted only for its CPU.
    saved_countdown: Option<u32>,
    /// Where the thread was last seen. Only a thread itself can ask that cheaply.
    pub(crate) cpu: Option<u32>,
    /// Since the last sweep.
    pub(crate) cost_ns: u64,
}

impl Default for OverheadSampler {
    fn default() -> Self {
        Self { countdown: 1, saved_countdown: Some(PERIOD), cpu: None, cost_ns: 0 }
    }
}

impl OverheadSampler {
    /// The time, if this hook is one to measure.
    #[inline(always)]
    pub(crate) fn start<H: Host>(&mut self) -> Option<u64> {
        self.countdown -= 1;
        if self.countdown == 0 { self.restart::<H>() } else { None }
    }

    #[cold]
    fn restart<H: Host>(&mut self) -> Option<u64> {
        // SAFETY: it has no preconditions.
        self.cpu = unsafe { libc::sched_getcpu() }.try_into().ok();
        let rest = self.saved_countdown.take().filter(|&rest| rest > 1);
        self.countdown = rest.map_or(PERIOD, |rest| rest - 1);
        rest.is_none().then(H::now_ns)
    }

    /// Has the thread's next hook note its CPU.
    pub(crate) fn ask_for_cpu(&mut self) {
        self.saved_countdown = self.saved_countdown.or(Some(std::mem::replace(&mut self.countdown, 1)));
    }

    /// Returns the time.
    pub(crate) fn stop<H: Host>(&mut self, started_ns: u64) -> u64 {
        let now_ns = H::now_ns();
        let ns = now_ns.saturating_sub(started_ns + H::read_cost_ns());
        self.cost_ns += ns.min(LONGEST_SAMPLE_NS) * u64::from(PERIOD);
        now_ns
    }
}
