//! Estimates what one thread's hooks cost, by timing one hook in 251. Those hooks also note the thread's CPU.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use crate::host::Host;

/// Samples are capped at this. A longer one was interrupted, or closed a frame, which is measured separately.
pub(crate) const LONGEST_SAMPLE_NS: u64 = 2000;
/// The number of hooks per sample. It is prime, so that it does not fall in step with a loop of the application.
const PERIOD: u32 = 251;

pub(crate) struct OverheadSampler {
    /// The number of hooks until the next one that is sampled.
    countdown: u32,
    /// The real countdown, while the next hook has been asked only to note its CPU.
    saved_countdown: Option<u32>,
    /// The CPU on which the thread was last seen. Only the thread itself can find that out cheaply.
    pub(crate) cpu: Option<u32>,
    /// The estimated overhead since the last frame.
    pub(crate) cost_ns: u64,
}

impl Default for OverheadSampler {
    fn default() -> Self {
        Self { countdown: 1, saved_countdown: Some(PERIOD), cpu: None, cost_ns: 0 }
    }
}

impl OverheadSampler {
    /// Returns the time if this hook is to be measured. The caller then passes it to [`Self::stop`].
    #[inline(always)]
    pub(crate) fn start<H: Host>(&mut self) -> Option<u64> {
        self.countdown -= 1;
        if self.countdown == 0 { self.restart::<H>() } else { None }
    }

    #[cold]
    fn restart<H: Host>(&mut self) -> Option<u64> {
        // SAFETY: `sched_getcpu` takes no arguments. It returns -1 on failure, which becomes `None`.
        self.cpu = unsafe { libc::sched_getcpu() }.try_into().ok();
        let rest = self.saved_countdown.take().filter(|&rest| rest > 1);
        self.countdown = rest.map_or(PERIOD, |rest| rest - 1);
        rest.is_none().then(H::now_ns)
    }

    /// Makes the thread's next hook note its CPU, without changing which hooks are measured.
    pub(crate) fn ask_for_cpu(&mut self) {
        self.saved_countdown = self.saved_countdown.or(Some(std::mem::replace(&mut self.countdown, 1)));
    }

    /// Ends a sample, counts it for a whole period of hooks, and returns the time.
    pub(crate) fn stop<H: Host>(&mut self, started_ns: u64) -> u64 {
        let now_ns = H::now_ns();
        let ns = now_ns.saturating_sub(started_ns + H::read_cost_ns());
        self.cost_ns += ns.min(LONGEST_SAMPLE_NS) * u64::from(PERIOD);
        now_ns
    }
}
