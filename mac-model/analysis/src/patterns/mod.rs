//! Recognises the patterns in a run's traffic: halo exchanges, rings, master-worker schemes, and collectives
//! that the program writes by hand out of sends and receives.
//!
//! Messages are split into *channels* by the task (a timed region of the application) and the call site that
//! sent them, so one program can have several patterns. A helper function that sends both halos and a
//! broadcast from one task is one channel, and hides the broadcast.

mod arrangement;
mod channels;
mod cliques;
mod fan_in_out;
mod hand_written;
mod pattern;
mod ring;

pub use arrangement::{Arrangement, NeighbourGraph};
use channels::Channels;
pub use hand_written::{HandWritten, Shape, Sizes};
pub use pattern::Pattern;
use rankscope_model::communication::TrafficKey;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rustc_hash::FxHashSet;

use crate::flows::Flows;
use crate::graph::Graph;
use crate::process_grid::Halo;

/// With more entries of traffic than this, searching for a grid with the ranks in any order is too slow. A
/// grid is then found only if it is declared or in rank order.
const MAX_LINKS_FOR_INFERENCE: usize = 500_000;
/// Few meshes give a rank more neighbours than this, so traffic with more peers is not called a halo exchange.
const MAX_NEIGHBOURS: usize = 64;

/// The patterns found in a range of steps.
#[derive(Debug, Default)]
pub struct Patterns {
    /// The patterns that describe the program.
    pub named: Vec<Pattern>,
    /// The collectives that are written by hand, which become findings.
    pub hand_written: Vec<HandWritten>,
    /// Where the ranks lie by their messages. It is `None` if they exchange halos on a Cartesian communicator.
    pub arrangement: Option<Arrangement>,
}

impl Patterns {
    /// Runs the searches in turn. Each takes the channels that it explains, and leaves the rest to the next.
    pub fn detect(run: &Run, slice: &Slice) -> Self {
        let flows = Flows::new(run, slice);
        let mut channels = Channels::new(run, slice, &flows);
        let master_worker = fan_in_out::master_worker(&mut channels);
        let mut hand_written = fan_in_out::collectives(&mut channels);
        hand_written.extend(cliques::collectives(&mut channels));
        let ring = ring::detect(&mut channels);

        let is_left = |link: &TrafficKey| !channels.explained.contains(&channels::key(link));
        let in_any_order = || Halo::find_in_any_order(&Graph::new(&flows, &is_left), &flows, &is_left);
        let halo = Halo::find(run, &flows, &is_left)
            .or_else(|| (flows.links() <= MAX_LINKS_FOR_INFERENCE).then(in_any_order)?);
        let arrangement = match &halo {
            Some(halo) => (!halo.is_declared).then(|| arrangement::on_grid(&halo.grid, &flows)),
            None => arrangement::as_graph(&flows),
        };
        let halo = halo.map(|halo| Pattern::Halo {
            has_corners: halo.has_corners(),
            grid: halo.grid.dims,
            periodic: halo.periodic,
            is_declared: halo.is_declared,
        });
        let halo = halo.or_else(|| irregular_halo(&flows, &is_left));
        Self { named: [halo, ring, master_worker].into_iter().flatten().collect(), hand_written, arrangement }
    }
}

/// Recognises a halo exchange on no grid: most sampled ranks have several peers, and nine tenths of the peers
/// send back. `is_left` accepts the traffic that no other pattern has explained.
fn irregular_halo(flows: &Flows, is_left: &dyn Fn(&TrafficKey) -> bool) -> Option<Pattern> {
    let peers = |vertex| flows.from(vertex).filter(|flow| is_left(flow.1)).map(|flow| flow.0);
    let (sample, mut most_neighbours) = (flows.sample(), 0);
    let (mut with_several_peers, mut pairs, mut mutual) = (0, 0, 0);
    for &vertex in &sample {
        let own: FxHashSet<u32> = peers(vertex).collect();
        if own.len() > MAX_NEIGHBOURS {
            return None;
        }
        most_neighbours = most_neighbours.max(own.len());
        with_several_peers += usize::from(own.len() > 1);
        pairs += own.len();
        mutual += own.iter().filter(|&&peer| peers(peer).any(|back| back == vertex)).count();
    }
    (2 * with_several_peers > sample.len() && 10 * mutual >= 9 * pairs)
        .then_some(Pattern::IrregularHalo { most_neighbours })
}
