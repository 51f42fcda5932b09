//! The grid on which ranks exchange halos: the program's own, or one that explains its messages.

mod unscramble;

use rankscope_model::communication::TrafficKey;
use rankscope_store::run::Run;

use crate::flows::Flows;
use crate::graph::{Graph, NONE};

/// A grid explains the messages if this share of them passes between neighbours on it.
const EXPLAINED: f64 = 0.85;
/// From this share of the messages, those across edges and corners are part of the exchange.
const WITH_CORNERS: f64 = 0.1;
const MOST_AXES: usize = 6;

/// Places are counted with the last axis running fastest, as in MPI.
#[derive(Clone, Debug)]
pub struct Lattice {
    /// None is 1.
    pub dims: Vec<u32>,
    /// By vertex, with [`NONE`] for one outside. Empty if each vertex is its own place.
    places: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Halo {
    pub lattice: Lattice,
    /// It is that of a Cartesian communicator.
    pub is_declared: bool,
    /// Along an axis of two, the way round leads to the same neighbour, so nothing tells.
    pub periodic: Vec<Option<bool>>,
    pub faces: Tally,
    pub diagonals: Tally,
    others: Tally,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub messages: f64,
    pub bytes: f64,
}

/// Where a peer lies.
enum Way {
    /// Across the lower face, the upper one, or along an axis of two both.
    Face {
        axis: usize,
        sides: [bool; 2],
    },
    Diagonal,
    Far,
}

impl Tally {
    /// Of the mean message.
    pub fn size(&self) -> f64 {
        self.bytes / self.messages
    }
}

impl Lattice {
    pub fn coordinates(&self, vertex: u32) -> Option<[u32; MOST_AXES]> {
        let mut place =
            Some(self.places.get(vertex as usize).map_or(vertex, |&it| it)).filter(|&it| it != NONE)?;
        let mut coordinates = [0; MOST_AXES];
        for (coordinate, dim) in coordinates.iter_mut().zip(&self.dims).rev() {
            (*coordinate, place) = (place % dim, place / dim);
        }
        Some(coordinates)
    }

    fn way(&self, own: [u32; MOST_AXES], peer: u32) -> Way {
        let Some(other) = self.coordinates(peer) else { return Way::Far };
        let mut way = None;
        for (axis, &dim) in self.dims.iter().enumerate().filter(|it| own[it.0] != other[it.0]) {
            let sides = [(other[axis] + 1) % dim == own[axis], (own[axis] + 1) % dim == other[axis]];
            if sides == [false; 2] {
                return Way::Far;
            }
            way = Some(if way.is_some() { Way::Diagonal } else { Way::Face { axis, sides } });
        }
        way.unwrap_or(Way::Far)
    }

    /// How many neighbours lie diagonally between two of these faces.
    fn edges_between(&self, crossed: &[[bool; 2]]) -> usize {
        let along = self
            .dims
            .iter()
            .zip(crossed)
            .map(|(&dim, sides)| sides.iter().filter(|&&it| it).count().min(dim as usize - 1));
        along.fold((0, 0), |(faces, edges), more| (faces + more, edges + faces * more)).1
    }

    /// That of the Cartesian communicator, if there is just one.
    fn declared(run: &Run) -> Option<Self> {
        let all = &run.ranks.values().find_map(|history| history.grid.as_ref())?.dims;
        let size = all.iter().try_fold(1_u32, |size, &dim| size.checked_mul(dim))?;
        let mut places = Vec::new();
        for grid in run.ranks.values().map(|history| history.grid.as_ref()) {
            places.push(match grid {
                Some(grid) if grid.dims != *all || grid.coords.len() != all.len() => return None,
                Some(grid) => (grid.coords.iter().zip(all))
                    .try_fold(0, |place, (&at, &dim)| (at < dim).then(|| place * dim + at))?,
                None => NONE,
            });
        }
        let dims: Vec<u32> = all.iter().copied().filter(|&dim| dim > 1).collect();
        let members = places.iter().filter(|&&place| place != NONE).count();
        (members == size as usize && (1..=MOST_AXES).contains(&dims.len())).then_some(Self { dims, places })
    }

    /// Every grid of up to three axes on which the ranks count up.
    fn in_rank_order(count: u32) -> impl Iterator<Item = Self> {
        let divisors = |of: u32| {
            let small = (2..=of.isqrt()).filter(move |&divisor| of.is_multiple_of(divisor));
            small.flat_map(move |divisor| [divisor, of / divisor])
        };
        let shapes = divisors(count).flat_map(move |first| {
            let rest = count / first;
            divisors(rest).map(move |second| vec![first, second, rest / second]).chain([vec![first, rest]])
        });
        shapes.chain((count > 1).then(|| vec![count])).map(|dims| Self { dims, places: Vec::new() })
    }
}

impl Halo {
    /// On the Cartesian communicator, or else on a grid in rank order.
    pub fn find(run: &Run, flows: &Flows, is_wanted: &dyn Fn(&TrafficKey) -> bool) -> Option<Self> {
        let sample = flows.sample();
        let fit = |lattice| Self::fit(lattice, flows, &sample, is_wanted);
        let declared = Lattice::declared(run).and_then(fit).map(|halo| Self { is_declared: true, ..halo });
        let merit = |halo: &Self| (-halo.others.messages, halo.faces.bytes);
        let better = |a: Self, b: Self| if merit(&b) > merit(&a) { b } else { a };
        declared.or_else(|| Lattice::in_rank_order(flows.count()).filter_map(fit).reduce(better))
    }

    /// On a grid with the ranks in any order. `graph` has the wanted flows.
    pub fn find_scrambled(
        graph: &Graph,
        flows: &Flows,
        is_wanted: &dyn Fn(&TrafficKey) -> bool,
    ) -> Option<Self> {
        let sample = flows.sample();
        unscramble::lattices(graph).find_map(|lattice| Self::fit(lattice, flows, &sample, is_wanted))
    }

    pub fn has_corners(&self) -> bool {
        self.diagonals.messages >= WITH_CORNERS * self.messages()
    }

    fn messages(&self) -> f64 {
        self.faces.messages + self.diagonals.messages + self.others.messages
    }

    /// Each rank must send across all its inner faces, and little beyond its neighbours. If corners are sent,
    /// each has all of them, and they are no larger than faces.
    fn fit(
        lattice: Lattice,
        flows: &Flows,
        sample: &[u32],
        is_wanted: &dyn Fn(&TrafficKey) -> bool,
    ) -> Option<Self> {
        let [faces, diagonals, others] = Default::default();
        let periodic = lattice.dims.iter().map(|&dim| (dim > 2).then_some(true)).collect();
        let mut halo = Self { lattice, is_declared: false, periodic, faces, diagonals, others };
        let mut all_have_corners = true;
        for (index, &vertex) in sample.iter().enumerate() {
            let Some(own) = halo.lattice.coordinates(vertex) else { continue };
            let (mut crossed, mut diagonal_peers) = ([[false; 2]; MOST_AXES], Vec::new());
            for (peer, _, volume) in flows.from(vertex).filter(|flow| is_wanted(flow.1)) {
                let tally = match halo.lattice.way(own, peer) {
                    Way::Face { axis, sides } => {
                        (0..2).for_each(|side| crossed[axis][side] |= sides[side]);
                        &mut halo.faces
                    }
                    Way::Diagonal => {
                        diagonal_peers.push(peer);
                        &mut halo.diagonals
                    }
                    Way::Far => &mut halo.others,
                };
                tally.messages += volume.messages as f64;
                tally.bytes += volume.bytes as f64;
            }
            diagonal_peers.dedup();
            all_have_corners &= diagonal_peers.len() >= halo.lattice.edges_between(&crossed);
            for (axis, &dim) in halo.lattice.dims.iter().enumerate() {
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
            // Where ranks have many peers, a wrong grid would be slow to see through to the end.
            if index >= 8 && halo.others.messages > halo.messages() / 2.0 {
                return None;
            }
        }
        let are_corners_sound =
            !halo.has_corners() || (all_have_corners && halo.diagonals.size() <= halo.faces.size());
        (are_corners_sound
            && halo.faces.messages > 0.0
            && halo.others.messages <= (1.0 - EXPLAINED) * halo.messages())
        .then_some(halo)
    }
}
