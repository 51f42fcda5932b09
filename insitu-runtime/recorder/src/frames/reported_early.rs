//! Keeps time from being counted twice when a frame is cut in the middle of a task or of an MPI call.
//!
//! The frame gets the time so far, which is in no counter yet. The thread later adds the whole interval to its
//! counter, so the part that frames already have must be deducted from that counter's growth.

/// A thread has one interval open at a time. More are kept because a cut can overestimate an interval by a few
/// nanoseconds, which are then never deducted.
const MAX_KEYS: usize = 8;

/// For one thread, the times that frames have got from open intervals, and that no counter's growth has made up for.
pub(super) struct ReportedEarly<K, const N: usize>(Vec<(K, [u64; N])>);

impl<K, const N: usize> Default for ReportedEarly<K, N> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: PartialEq, const N: usize> ReportedEarly<K, N> {
    /// Returns the part of a counter's growth that no frame has got yet.
    pub(super) fn deduct(&mut self, key: &K, mut times_ns: [u64; N]) -> [u64; N] {
        if let Some(at) = self.0.iter().position(|(known, _)| known == key) {
            for (ns, early_ns) in times_ns.iter_mut().zip(&mut self.0[at].1) {
                let both_ns = (*ns).min(*early_ns);
                (*ns, *early_ns) = (*ns - both_ns, *early_ns - both_ns);
            }
            if self.0[at].1 == [0; N] {
                self.0.remove(at);
            }
        }
        times_ns
    }

    /// Returns the part of an open interval's time so far that no frame has got yet, and notes that one now has.
    pub(super) fn report(&mut self, key: K, times_ns: [u64; N]) -> [u64; N] {
        let new_ns = self.deduct(&key, times_ns);
        let rest = self.0.iter().position(|(known, _)| *known == key).map(|at| self.0.remove(at).1);
        if self.0.len() == MAX_KEYS {
            self.0.remove(0);
        }
        self.0.push((key, std::array::from_fn(|at| times_ns[at] + rest.map_or(0, |rest| rest[at]))));
        new_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_adds_up_to_its_length_however_often_it_is_seen_or_missed() {
        let mut early = ReportedEarly::default();
        assert_eq!(
            [early.report('a', [5]), early.report('a', [12]), early.report('a', [11])],
            [[5], [7], [0]]
        );
        assert_eq!(
            [early.deduct(&'b', [4]), early.deduct(&'a', [2]), early.deduct(&'a', [13])],
            [[4], [0], [3]]
        );
        assert_eq!(early.report('a', [1]), [1]);
    }
}
