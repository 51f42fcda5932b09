//! Subtracts one run's communication matrix from another run's, for the difference view. The run that is
//! subtracted is the base.

use super::{GroupSend, Pair, Traffic};

impl Traffic {
    /// Subtracts `base`, which must have been built with the same rank map and filter. Pairs that did not
    /// change remain, with the value 0.
    pub fn minus(mut self, base: &Self) -> Self {
        self.pairs.extend(base.pairs.iter().map(|pair| Pair { value: -pair.value, ..*pair }));
        self.merge_pairs();

        // The base numbers its large groups differently, so they are matched by their members.
        let mut join = |columns: &Vec<u32>| {
            self.groups.iter().position(|known| known == columns).unwrap_or_else(|| {
                self.groups.push(columns.clone());
                self.groups.len() - 1
            })
        };
        let groups: Vec<u32> = base.groups.iter().map(|columns| join(columns) as u32).collect();
        self.group_sends.extend(base.group_sends.iter().map(|send| GroupSend {
            group: groups[send.group as usize],
            columns: send.columns.clone(),
            value: -send.value,
            ..*send
        }));
        let key = |send: &GroupSend| (send.row, send.group, send.columns.start);
        self.group_sends.sort_by_key(key);
        self.group_sends.dedup_by(|next, kept| {
            kept.value += if key(next) == key(kept) { next.value } else { 0.0 };
            key(next) == key(kept)
        });
        self
    }

    /// Returns the greatest absolute value.
    pub fn extreme(&self) -> f64 {
        let values =
            self.pairs.iter().map(|pair| pair.value).chain(self.group_sends.iter().map(|send| send.value));
        values.fold(0.0, |most, value| value.abs().max(most)).into()
    }
}
