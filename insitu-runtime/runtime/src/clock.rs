//! The time since the recording began. Ranks start their clocks as they leave the last collective of set-up.
//!
//! If the kernel keeps its own time by the processor's cycle counter, this clock reads that counter directly, at
//! less than half the cost of a system clock.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rankscope_log::OrLog;
use rankscope_model::trace::ClockReading;
use rankscope_recorder::cpu_clock::clock_ns;

/// This is long enough to find the counter's rate to a few parts in a million.
const CALIBRATION: Duration = Duration::from_millis(10);

/// This is far more than the cycle counters of two CPUs differ by, if the kernel uses them.
const SKEW_NS: u64 = 10_000;

/// The origin by `CLOCK_MONOTONIC`.
static ORIGIN: OnceLock<u64> = OnceLock::new();
/// The cycle counter at the origin, in nanoseconds.
static ORIGIN_NS: AtomicU64 = AtomicU64::new(0);
/// Nanoseconds per cycle, times 2^64, so that one multiplication gives the time. It is 0 if the cycle counter is not
/// used, which includes one that is no faster than 1 GHz.
static NS_PER_CYCLE: AtomicU64 = AtomicU64::new(0);
static READ_COST_NS: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
fn cycles() -> u64 {
    cfg_select! {
        // SAFETY: every x86-64 processor has the `rdtsc` instruction.
        target_arch = "x86_64" => unsafe { std::arch::x86_64::_rdtsc() },
        _ => 0,
    }
}

/// Whether the kernel uses the cycle counter. If so, it has checked that it is steady and equal on every CPU.
fn kernel_trusts_cycles() -> bool {
    let source = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    cfg!(target_arch = "x86_64")
        && source.or_log("read the kernel's clock source").is_some_and(|source| source.trim() == "tsc")
}

/// Reads the system clock and the counter at one moment. Any try may be interrupted, so the quickest try is used.
fn read_both_clocks() -> (Instant, u64) {
    let attempt = || {
        let (before, now, after) = (cycles(), Instant::now(), cycles());
        (after.wrapping_sub(before), now, before.midpoint(after))
    };
    let (_, now, cycles) = (0..16).fold(attempt(), |best, _| best.min(attempt()));
    (now, cycles)
}

/// Chooses the clock, and measures the counter's rate. Call it before [`start`].
pub(crate) fn calibrate() {
    if kernel_trusts_cycles() {
        let (first_time, first_cycles) = read_both_clocks();
        std::thread::sleep(CALIBRATION);
        let (last_time, last_cycles) = read_both_clocks();
        let rate = ((last_time - first_time).as_nanos() << 64)
            .checked_div(last_cycles.saturating_sub(first_cycles).into());
        NS_PER_CYCLE.store(rate.and_then(|rate| rate.try_into().ok()).unwrap_or(0), Relaxed);
    }
}

/// Sets the time to zero, and measures what a reading costs.
pub(crate) fn start() {
    const READINGS: u64 = 32;
    ORIGIN.get_or_init(node_ns);
    // Another CPU's counter may be a little behind, and must not give a time before the origin.
    ORIGIN_NS.store(scaled(cycles(), NS_PER_CYCLE.load(Relaxed)).saturating_sub(SKEW_NS), Relaxed);
    let batch = |_| {
        let first = now_ns();
        (0..READINGS).fold(first, |_, _| std::hint::black_box(now_ns())).saturating_sub(first) / READINGS
    };
    READ_COST_NS.store((0..8).map(batch).min().unwrap_or(0), Relaxed);
}

/// Returns the nanoseconds since [`start`].
#[inline(always)]
pub(crate) fn now_ns() -> u64 {
    match NS_PER_CYCLE.load(Relaxed) {
        0 => system_ns(),
        rate => scaled(cycles(), rate).saturating_sub(ORIGIN_NS.load(Relaxed)),
    }
}

#[inline(always)]
fn scaled(cycles: u64, rate: u64) -> u64 {
    ((u128::from(cycles) * u128::from(rate)) >> 64) as u64
}

/// Returns the time by `CLOCK_MONOTONIC`, which all ranks of a node share.
fn node_ns() -> u64 {
    clock_ns(libc::CLOCK_MONOTONIC)
}

/// Returns the nanoseconds since [`start`] by the system's clock. The C ABI tells callers that this never unwinds.
#[cold]
pub(crate) extern "C" fn system_ns() -> u64 {
    ORIGIN.get().map_or(0, |&origin| node_ns().saturating_sub(origin))
}

/// Returns the node's time at [`start`].
pub(crate) fn origin_node_ns() -> u64 {
    ORIGIN.get().copied().unwrap_or(0)
}

/// Reads this clock and the node's at one moment. Any try may be interrupted, so the quickest try is used.
pub(crate) fn reading() -> ClockReading {
    let attempt = || {
        let (before, node_ns, after) = (now_ns(), node_ns(), now_ns());
        (after.wrapping_sub(before), before.midpoint(after), node_ns)
    };
    let (_, own_ns, node_ns) = (0..4).fold(attempt(), |best, _| best.min(attempt()));
    ClockReading { own_ns, node_ns }
}

/// Returns how long one call of [`now_ns`] takes.
#[inline]
pub(crate) fn read_cost_ns() -> u64 {
    READ_COST_NS.load(Relaxed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_agrees_with_the_system_clock() {
        calibrate();
        start();
        let readings = || [system_ns(), now_ns(), system_ns()];
        let first = readings();
        std::thread::sleep(Duration::from_millis(100));
        let last = readings();
        let slack_ns = 100_000;
        let bounds = last[0] - first[2] - slack_ns..last[2] - first[0] + slack_ns;
        assert!(bounds.contains(&(last[1] - first[1])), "{first:?} to {last:?}");
    }
}
