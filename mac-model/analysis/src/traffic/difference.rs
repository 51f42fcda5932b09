//! One run's traffic less another's.

use super::{Fan, Pair, Traffic};

impl Traffic {
    /// Both are of one site and one filter. Pairs that did not change stay, with 0.
    pub fn minus(mut self, base: &Self) -> Self {
        self.pairs.extend(base.pairs.iter().map(|pair| Pair { value: -pair.value, ..*pair }));
        self.join_pairs();

        let mut join = |columns: &Vec<u32>| {
            self.groups.iter().position(|known| known == columns).unwrap_or_else(|| {
                self.groups.push(columns.clone());
                self.groups.len() - 1
            })
        };
        let groups: Vec<u32> = base.groups.iter().map(|columns| join(columns) as u32).collect();
        self.fans.extend(base.fans.iter().map(|fan| Fan {
            group: groups[fan.group as usize],
            columns: fan.columns.clone(),
            value: -fan.value,
            ..*fan
        }));
        let key = |fan: &Fan| (fan.row, fan.group, fan.columns.start);
        self.fans.sort_by_key(key);
        self.fans.dedup_by(|next, kept| {
            kept.value += if key(next) == key(kept) { next.value } else { 0.0 };
            key(next) == key(kept)
        });
        self
    }

    /// The value that is furthest from zero.
    pub fn extreme(&self) -> f64 {
        let values = self.pairs.iter().map(|pair| pair.value).chain(self.fans.iter().map(|fan| fan.value));
        values.fold(0.0, |most, value| value.abs().max(most)).into()
    }
}
