//! Moves patches (boxes of the application's mesh) between ranks until every rank's load is under a limit.
//!
//! Only ranks above the limit (*donors*) give patches away, and no patch moves twice. Costly patches go
//! before cheap ones, so that few move. A *taker's* region grows from its border with the donor, unless a
//! patch elsewhere costs several times as much. Ranks and patches are indices into the lists of [`Costs`].

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::costs::Costs;
use super::neighbours::Neighbours;

/// A sortable pair of a non-negative `f64`, as its bits, and a rank or patch. Such floats sort as their bits
/// do.
type Key = (u64, u32);

/// The state of one attempt to reach a limit.
struct Offload<'a> {
    limit: f64,
    costs: &'a Costs<'a>,
    neighbours: &'a Neighbours,
    owners: Vec<u32>,
    loads: Vec<f64>,
    /// The ranks, sorted by load.
    queue: BTreeSet<Key>,
    /// Each rank's load without the patches that it may still give away.
    pinned_loads: Vec<f64>,
}

/// Returns each patch's new owner, or `None` if no way to reach `limit` was found.
pub(super) fn down_to(limit: f64, costs: &Costs, neighbours: &Neighbours) -> Option<Vec<u32>> {
    let (owners, loads, pinned_loads) =
        (costs.owners.clone(), costs.loads(&costs.owners), costs.fixed.clone());
    let queue = loads.iter().map(|load| load.to_bits()).zip(0..).collect();
    let mut offload = Offload { limit, costs, neighbours, owners, loads, queue, pinned_loads };
    while let Some(&(_, donor)) = offload.queue.last().filter(|it| f64::from_bits(it.0) > limit) {
        offload.relieve(donor)?;
    }
    Some(offload.owners)
}

impl Offload<'_> {
    fn cost(&self, patch: u32) -> f64 {
        self.costs.costs[patch as usize]
    }

    /// Returns how far a rank is under the limit, which is negative if it is over.
    fn room(&self, rank: u32) -> f64 {
        self.limit - self.loads[rank as usize]
    }

    /// Returns the patches that a rank began with and still has, except those that cost nothing.
    fn movable(&self, rank: u32) -> impl Iterator<Item = u32> {
        let first = |rank: u32| self.costs.owners.partition_point(|&owner| owner < rank) as u32;
        (first(rank)..first(rank + 1))
            .filter(move |&patch| self.owners[patch as usize] == rank && self.cost(patch) > 0.0)
    }

    /// Brings a donor under the limit, or returns `None`. Its patches go first to the owners of adjacent
    /// patches, and then to the least loaded ranks.
    fn relieve(&mut self, donor: u32) -> Option<()> {
        let mut own: BTreeSet<Key> =
            self.movable(donor).map(|patch| (self.cost(patch).to_bits(), patch)).collect();
        let mut borders: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for &(_, patch) in &own {
            let owners = self.neighbours.around(patch).iter().map(|&next| self.owners[next as usize]);
            owners
                .filter(|&owner| owner != donor)
                .for_each(|owner| borders.entry(owner).or_default().push(patch));
        }
        let mut borders: Vec<_> = borders.into_iter().collect();
        borders.sort_by_key(|border| self.loads[border.0 as usize].to_bits());
        for (taker, border) in borders {
            self.transfer(donor, taker, &mut own, &border);
        }
        while self.room(donor) < 0.0 {
            let (_, taker) = *self.queue.first()?;
            if self.transfer(donor, taker, &mut own, &[]) == 0 {
                self.displace(&mut own)?;
            }
        }
        Some(())
    }

    /// Moves as many of the donor's patches in `own` as it must lose and the taker has room for, starting
    /// from those in `border`. Returns how many moved.
    fn transfer(&mut self, donor: u32, taker: u32, own: &mut BTreeSet<Key>, border: &[u32]) -> usize {
        let mut front: BinaryHeap<Key> =
            border.iter().map(|&patch| self.score(patch, donor, taker, f64::MAX)).collect();
        let before = own.len();
        while self.room(donor) < 0.0
            && self.room(taker) > 0.0
            && let Some(&(most, costliest)) = own.range(..=(self.room(taker).to_bits(), u32::MAX)).next_back()
        {
            let can_go = |patch: u32| {
                let key = (self.cost(patch).to_bits(), patch);
                key.0 <= most && own.contains(&key)
            };
            while front.peek().is_some_and(|&(_, patch)| !can_go(patch)) {
                front.pop();
            }
            let score = |patch| self.score(patch, donor, taker, -self.room(donor));
            let (_, patch) = score(costliest).max(front.peek().map(|it| score(it.1)).unwrap_or_default());
            own.remove(&(self.cost(patch).to_bits(), patch));
            self.give(patch, taker);
            front.extend(
                self.neighbours.around(patch).iter().map(|&next| self.score(next, donor, taker, f64::MAX)),
            );
        }
        before - own.len()
    }

    /// Scores the move of a patch. The score is the part of the donor's `excess` load that it removes, raised
    /// by each neighbour that the taker owns and lowered by each that the donor keeps.
    fn score(&self, patch: u32, donor: u32, taker: u32, excess: f64) -> Key {
        let beside = |rank: u32| {
            self.neighbours.around(patch).iter().filter(|&&next| self.owners[next as usize] == rank).count()
                as f64
        };
        let relief = self.cost(patch).min(excess);
        ((relief * (1.0 + 2.0 * beside(taker)) / (1.0 + beside(donor))).to_bits(), patch)
    }

    /// Handles a donor whose patches fit nowhere. Its cheapest patch goes to a rank that can make room by
    /// giving away cheaper patches in turn.
    fn displace(&mut self, own: &mut BTreeSet<Key>) -> Option<()> {
        /// Only this many of the least loaded ranks are tried.
        const CANDIDATES: usize = 64;
        let (_, patch) = own.pop_first()?;
        let (cost, donor) = (self.cost(patch), self.owners[patch as usize]);
        let can_make_room = |&rank: &u32| {
            let kept = self.movable(rank).map(|other| self.cost(other)).filter(|&other| other >= cost);
            rank != donor && self.pinned_loads[rank as usize] + kept.sum::<f64>() + cost <= self.limit
        };
        let taker = self.queue.iter().take(CANDIDATES).map(|it| it.1).find(can_make_room)?;
        self.give(patch, taker);
        Some(())
    }

    fn give(&mut self, patch: u32, taker: u32) {
        let (cost, donor) = (self.cost(patch), std::mem::replace(&mut self.owners[patch as usize], taker));
        self.pinned_loads[taker as usize] += cost;
        for (rank, change) in [(donor, -cost), (taker, cost)] {
            let load = &mut self.loads[rank as usize];
            self.queue.remove(&(load.to_bits(), rank));
            *load = (*load + change).max(0.0);
            self.queue.insert((load.to_bits(), rank));
        }
    }
}
