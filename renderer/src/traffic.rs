//! The communication matrix as it is drawn: in node order, and binned if ranks outnumber the room.

use std::collections::{BTreeMap, HashMap};

use rankscope_model::analysis::matrix;
use rankscope_model::communication::Kind;
use rankscope_model::run::Run;
use rankscope_model::slice::Slice;

/// At the smallest image size this many cells are still 1 px each, and 3 px from 1280×720 up.
const MOST_BINS: usize = 96;

#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub sender: u32,
    pub receiver: u32,
    pub bytes: f64,
    pub messages: f64,
}

pub struct Traffic {
    pub kind: Kind,
    /// The kinds that the slice has.
    pub kinds: Vec<Kind>,
    pub count_messages: bool,
    /// Ranks by node, then by number.
    pub order: Vec<u32>,
    pub ranks_per_bin: usize,
    /// By row and column: the busiest pair in the bin.
    pub cells: BTreeMap<(usize, usize), Pair>,
    /// The share of the bytes that left their node.
    pub off_node: Option<f64>,
}

impl Traffic {
    pub fn of(run: &Run, slice: &Slice, wanted: Option<Kind>, count_messages: bool) -> Self {
        let kinds = matrix::kinds(slice);
        let kind = wanted.or(kinds.first().copied()).unwrap_or(Kind::PointToPoint);
        let mut order: Vec<u32> = run.ranks.keys().copied().collect();
        order.sort_by_key(|&rank| run.node_of(rank));
        let ranks_per_bin = order.len().div_ceil(MOST_BINS).max(1);
        let bin: HashMap<u32, usize> =
            order.iter().enumerate().map(|(at, &rank)| (rank, at / ranks_per_bin)).collect();
        let mut traffic = Self {
            kind,
            kinds,
            count_messages,
            order,
            ranks_per_bin,
            cells: BTreeMap::new(),
            off_node: None,
        };

        let (mut all_bytes, mut off_node_bytes) = (0.0, 0.0);
        for (&rank, activity) in &slice.ranks {
            let divisor = slice.basis().divisor_for(activity);
            for (&(sender, receiver), volume) in
                matrix::recorded_by(&run.symbols, rank, activity, kind).iter()
            {
                let (bytes, messages) = (volume.bytes as f64 / divisor, volume.messages as f64 / divisor);
                if let (Some(&row), Some(&column)) = (bin.get(&sender), bin.get(&receiver)) {
                    all_bytes += bytes;
                    off_node_bytes += if run.node_of(sender) == run.node_of(receiver) { 0.0 } else { bytes };
                    traffic.add((row, column), Pair { sender, receiver, bytes, messages });
                }
            }
        }
        traffic.off_node = (all_bytes > 0.0).then(|| off_node_bytes / all_bytes);
        traffic
    }

    fn add(&mut self, at: (usize, usize), mut pair: Pair) {
        let old = self.cells.get(&at).copied();
        // One-sided traffic between two ranks may have been recorded at both ends.
        if let Some(old) = old.filter(|old| (old.sender, old.receiver) == (pair.sender, pair.receiver)) {
            (pair.bytes, pair.messages) = (pair.bytes + old.bytes, pair.messages + old.messages);
        }
        if old.is_none_or(|old| self.value(&pair) >= self.value(&old)) {
            self.cells.insert(at, pair);
        }
    }

    pub fn value(&self, pair: &Pair) -> f64 {
        if self.count_messages { pair.messages } else { pair.bytes }
    }
}
