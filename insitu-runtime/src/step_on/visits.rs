//! Tells one visit to a function from the next, by the MPI calls that it makes.

use crate::record::sites::Caller;

#[derive(Default)]
pub struct Visits {
    /// The last visit, which may still go on.
    last: Option<Visit>,
    /// The compute times between the starts of the last three.
    lengths_ns: Vec<u64>,
    /// The calls of the last visit that was beyond doubt one whole.
    whole_calls: u64,
}

#[derive(Clone, Copy)]
struct Visit {
    first: Caller,
    calls: u64,
    /// The compute time at its first call, and at its latest.
    began_ns: u64,
    latest_ns: u64,
    /// A call from elsewhere came before it, and one has come after it.
    follows_other: bool,
    is_over: bool,
}

impl Visits {
    /// `caller` is `None` for a call from elsewhere, which ends a visit. Without one, the first call may come
    /// again from a loop inside the function, or from the next visit; only that follows much of a step's work.
    pub fn begins(&mut self, caller: Option<Caller>, compute_ns: u64) -> bool {
        let Some(caller) = caller else {
            self.last.iter_mut().for_each(|last| last.is_over = true);
            return false;
        };
        let (usual_ns, follows_other) = (self.usual_ns(), self.last.is_none_or(|last| last.is_over));
        if let Some(last) = &mut self.last {
            let length_ns = compute_ns.saturating_sub(last.began_ns);
            let repeats = caller == last.first && last.calls >= self.whole_calls && length_ns >= usual_ns / 4;
            if !last.is_over && !repeats {
                (last.calls, last.latest_ns) = (last.calls + 1, compute_ns);
                return false;
            }
            if last.follows_other
                && last.is_over
                && last.latest_ns.saturating_sub(last.began_ns) < length_ns / 4
            {
                self.whole_calls = last.calls;
            }
            self.lengths_ns.drain(..self.lengths_ns.len().saturating_sub(2));
            self.lengths_ns.push(length_ns);
        }
        let (began_ns, latest_ns) = (compute_ns, compute_ns);
        self.last =
            Some(Visit { first: caller, calls: 1, began_ns, latest_ns, follows_other, is_over: false });
        true
    }

    /// The median, or of two the greater.
    fn usual_ns(&self) -> u64 {
        match self.lengths_ns[..] {
            [a, b, c] => a.clamp(b.min(c), b.max(c)),
            _ => self.lengths_ns.iter().copied().max().unwrap_or(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The visits found in 100 steps, each of these callers after this much work.
    fn visits(step: impl Fn(u64) -> Vec<(Option<Caller>, u64)>) -> usize {
        let (mut visits, mut compute_ns) = (Visits::default(), 5_000_000);
        let begins = |&(caller, work_ns): &(Option<Caller>, u64)| {
            compute_ns += work_ns;
            visits.begins(caller, compute_ns)
        };
        (0..100).flat_map(step).filter(begins).count()
    }

    #[test]
    fn a_visit_counts_once_whether_or_not_other_calls_come_between() {
        let swaps = |work_ns| vec![(Some(1), work_ns), (Some(2), 1), (Some(1), 5), (Some(2), 1)];
        // Until a step's length is known, the loop's second turn passes for a visit.
        assert_eq!(visits(|_| [swaps(1000), vec![(None, 1)]].concat()), 101);
        assert_eq!(visits(|_| swaps(1000)), 101);
        let held_up = |step| {
            vec![(Some(1), 1000), (Some(1), if step > 5 && step % 3 == 0 { 4000 } else { 5 }), (None, 1)]
        };
        assert_eq!(visits(held_up), 101);
        assert_eq!(visits(|step| [swaps(1000), vec![(None, 1); usize::from(step % 10 == 0)]].concat()), 101);
        assert_eq!(visits(|step| vec![(Some(1), if step == 50 { 900_000 } else { 1000 })]), 100);
    }
}
