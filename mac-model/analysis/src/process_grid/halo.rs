//! Tests whether a run's messages are a halo exchange on some grid of ranks.
//!
//! A *vertex* is a rank's index among the recorded ranks. Only a sample of them is tested, so that many grids
//! can be tried.

use rankscope_model::communication::TrafficKey;
use rankscope_store::run::Run;

use super::grid::{Direction, MAX_AXES, ProcessGrid};
use super::infer_grid;
use crate::flows::Flows;
use crate::graph::Graph;

/// A grid explains the messages if this share of them passes between neighbours on it. The rest allows for
/// set-up and output.
const MIN_NEIGHBOUR_SHARE: f64 = 0.85;
/// Messages across edges and corners count as part of the exchange from this share of all messages. Corner
/// values that are passed on through the faces, as in LAMMPS, look like faces.
const MIN_CORNER_SHARE: f64 = 0.1;

/// After this many ranks, a grid is rejected early if most messages do not fit it.
const EARLY_REJECTION_RANKS: usize = 8;

/// A halo exchange: a grid, and how the sampled ranks' messages fall on it.
#[derive(Clone, Debug)]
pub(crate) struct Halo {
    pub grid: ProcessGrid,
    /// True if the grid is that of a Cartesian communicator.
    pub is_declared: bool,
    /// Whether messages wrap round each axis. It is unknown on an axis of two, where both ways reach the same
    /// neighbour.
    pub periodic: Vec<Option<bool>>,
    /// The messages to neighbours across a face.
    pub faces: MessageTotals,
    /// The messages to neighbours across an edge or a corner.
    pub diagonals: MessageTotals,
    /// The messages to ranks that are not neighbours.
    others: MessageTotals,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MessageTotals {
    pub messages: f64,
    pub bytes: f64,
}

impl MessageTotals {
    /// Returns the mean size of a message, or NaN if there is none.
    pub(crate) fn size(&self) -> f64 {
        self.bytes / self.messages
    }
}

impl Halo {
    /// Takes the Cartesian communicator's grid if that fits. Otherwise it tries every grid in rank order, and
    /// takes the one with the fewest stray messages, and then the most bytes across faces.
    pub(crate) fn find(run: &Run, flows: &Flows, is_wanted: &dyn Fn(&TrafficKey) -> bool) -> Option<Self> {
        let sample = flows.sample();
        let fit = |grid| Self::fit(grid, flows, &sample, is_wanted);
        let declared =
            ProcessGrid::declared(run).and_then(fit).map(|halo| Self { is_declared: true, ..halo });
        let score = |halo: &Self| (-halo.others.messages, halo.faces.bytes);
        let better = |a: Self, b: Self| if score(&b) > score(&a) { b } else { a };
        declared.or_else(|| ProcessGrid::in_rank_order(flows.count()).filter_map(fit).reduce(better))
    }

    /// Looks for a grid with the ranks in any order. `graph` must hold the traffic that `is_wanted` accepts.
    pub(crate) fn find_in_any_order(
        graph: &Graph,
        flows: &Flows,
        is_wanted: &dyn Fn(&TrafficKey) -> bool,
    ) -> Option<Self> {
        let sample = flows.sample();
        infer_grid::candidates(graph).find_map(|grid| Self::fit(grid, flows, &sample, is_wanted))
    }

    pub(crate) fn has_corners(&self) -> bool {
        self.diagonals.messages >= MIN_CORNER_SHARE * self.messages()
    }

    fn messages(&self) -> f64 {
        self.faces.messages + self.diagonals.messages + self.others.messages
    }

    /// Tests one grid. Each sampled rank must send across all its inner faces, and little beyond its
    /// neighbours. If corners are sent, each rank must send all of them, and they must be no larger than
    /// faces.
    fn fit(
        grid: ProcessGrid,
        flows: &Flows,
        sample: &[u32],
        is_wanted: &dyn Fn(&TrafficKey) -> bool,
    ) -> Option<Self> {
        let [faces, diagonals, others] = Default::default();
        let periodic = grid.dims.iter().map(|&dim| (dim > 2).then_some(true)).collect();
        let mut halo = Self { grid, is_declared: false, periodic, faces, diagonals, others };
        let mut all_have_corners = true;
        for (index, &vertex) in sample.iter().enumerate() {
            let Some(own) = halo.grid.coordinates(vertex) else { continue };
            // `crossed` says for each axis whether this rank sends across its lower and its upper face.
            let (mut crossed, mut diagonal_peers) = ([[false; 2]; MAX_AXES], Vec::new());
            for (peer, _, stats) in flows.from(vertex).filter(|flow| is_wanted(flow.1)) {
                let totals = match halo.grid.direction(own, peer) {
                    Direction::Face { axis, sides } => {
                        (0..2).for_each(|side| crossed[axis][side] |= sides[side]);
                        &mut halo.faces
                    }
                    Direction::Diagonal => {
                        diagonal_peers.push(peer);
                        &mut halo.diagonals
                    }
                    Direction::Far => &mut halo.others,
                };
                totals.messages += stats.messages as f64;
                totals.bytes += stats.bytes as f64;
            }
            diagonal_peers.dedup();
            all_have_corners &= diagonal_peers.len() >= halo.grid.edges_between(&crossed);
            for (axis, &dim) in halo.grid.dims.iter().enumerate() {
                for (is_outer, is_crossed) in
                    [own[axis] == 0, own[axis] == dim - 1].into_iter().zip(crossed[axis])
                {
                    match (is_outer, is_crossed) {
                        (false, false) => return None,
                        (true, false) => halo.periodic[axis] = halo.periodic[axis].and(Some(false)),
                        _ => {}
                    }
                }
            }
            // Where ranks have many peers, testing the whole sample on a wrong grid would be slow.
            if index >= EARLY_REJECTION_RANKS && halo.others.messages > halo.messages() / 2.0 {
                return None;
            }
        }
        let are_corners_sound =
            !halo.has_corners() || (all_have_corners && halo.diagonals.size() <= halo.faces.size());
        (are_corners_sound
            && halo.faces.messages > 0.0
            && halo.others.messages <= (1.0 - MIN_NEIGHBOUR_SHARE) * halo.messages())
        .then_some(halo)
    }
}
