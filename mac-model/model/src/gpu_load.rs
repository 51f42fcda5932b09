//! The two collected tables in which a node's leader, its first rank, records the node's GPUs: their load, and the
//! ranks that use each.
//!
//! They have rows only for the GPUs that the job may use. A *gauge* is a sampled value.

use std::collections::BTreeMap;

use crate::any_table::AnyTable;
use crate::frame::FrameData;
use crate::gauge::Gauge;
use crate::schema::{Entity, KeyKind, Rule, Schema};
use crate::symbols::{Domain, Symbol, SymbolId, Symbols};

/// The name and the unit of each gauge, in the order of [`GpuGauges::into_array`].
const COLUMNS: [(&str, &str); 7] = [
    ("utilisation", "%"),
    ("memory", "bytes"),
    ("power", "W"),
    ("clock", "MHz"),
    ("throttling", "%"),
    ("thermal throttling", "%"),
    ("other processes", ""),
];
/// The metrics that the analysis and the dashboard refer to.
pub const UTILISATION: &str = "GPU utilisation";
/// See [`UTILISATION`].
pub const THROTTLING: &str = "GPU throttling";

/// One reading of a GPU, or the mean of several. A value is `None` if the device does not support it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GpuGauges {
    /// The percentage of the time in which a kernel ran.
    pub utilisation: Option<f64>,
    /// The memory in use, in bytes.
    pub memory: Option<f64>,
    /// The power, in watts.
    pub power: Option<f64>,
    /// The clock of the multiprocessors, in MHz.
    pub clock: Option<f64>,
    /// The percentage by which a power limit or heat holds that clock below its maximum.
    pub throttling: Option<f64>,
    /// The part of that which is due to heat.
    pub thermal_throttling: Option<f64>,
    /// The number of processes on it that are no ranks of the job.
    pub other_processes: Option<f64>,
}

impl GpuGauges {
    /// Returns the values in the order of the table's columns.
    pub fn into_array(self) -> [Option<f64>; COLUMNS.len()] {
        let Self { utilisation, memory, power, clock, throttling, thermal_throttling, other_processes } =
            self;
        [utilisation, memory, power, clock, throttling, thermal_throttling, other_processes]
    }

    fn from_array(values: [Option<f64>; COLUMNS.len()]) -> Self {
        let [utilisation, memory, power, clock, throttling, thermal_throttling, other_processes] = values;
        Self { utilisation, memory, power, clock, throttling, thermal_throttling, other_processes }
    }
}

/// Describes the table of the GPUs' load.
pub fn load_schema() -> Schema {
    let keyed = Schema::new("GPU", Domain::Machine).key("gpu", KeyKind::Entity(Entity::Gpu));
    COLUMNS.iter().fold(keyed, |schema, (name, unit)| schema.value(name, unit, Rule::Gauge))
}

/// Describes the table of the ranks on each GPU.
pub fn users_schema() -> Schema {
    Schema::new("GPU users", Domain::Machine)
        .key("gpu", KeyKind::Entity(Entity::Gpu))
        .key("user", KeyKind::Entity(Entity::Rank))
        .value("last seen", "ns", Rule::Latest)
}

/// What one GPU did over some time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GpuLoad {
    /// Its position among its node's GPUs.
    pub index: usize,
    /// The means of its readings.
    pub means: GpuGauges,
    /// The number of samples in them. There are ten for each second.
    pub samples: u64,
    /// The ranks that use it, in ascending order.
    pub ranks: Vec<u32>,
}

/// The symbols of the two tables in a run.
#[derive(Clone, Copy)]
pub struct GpuTables {
    /// The table of [`load_schema`].
    pub load: SymbolId,
    /// The table of [`users_schema`].
    pub users: SymbolId,
}

impl GpuTables {
    /// Returns `None` if no GPU was read in the run.
    pub fn find(symbols: &Symbols) -> Option<Self> {
        let find = |schema| symbols.find(&Symbol::Table(Box::new(schema)));
        Some(Self { load: find(load_schema())?, users: find(users_schema())? })
    }

    /// Returns the GPUs that a rank has recorded in `data`. Only leaders have any.
    pub fn loads(self, data: &FrameData) -> Vec<GpuLoad> {
        let cells = |id, width| {
            let mut cells = Vec::new();
            data.collected
                .get(&id)
                .filter(|it| it.shape().width() == width)
                .inspect(|it| it.write_rows(&mut cells));
            cells
        };
        let (users, mut latest_ns) = (cells(self.users, 3), BTreeMap::new());
        let users = users.as_chunks::<3>().0;
        for &[_, rank, seen_ns] in users {
            latest_ns.insert(rank, seen_ns.max(latest_ns.get(&rank).copied().unwrap_or(0)));
        }
        // Many programs touch the first GPU before they choose their own, so a GPU that a rank left early is not its.
        let start_ns = data.span_ns.0.map_or(0, |span| span.0);
        let stays = |&&[_, rank, seen_ns]: &&[u64; 3]| {
            seen_ns >= start_ns.midpoint(latest_ns[&rank]).min(latest_ns[&rank])
        };
        let width = 1 + COLUMNS.len() * Rule::Gauge.width();
        let load = |row: &[u64]| {
            let gauges: [Gauge; COLUMNS.len()] =
                std::array::from_fn(|at| Gauge::from_cells(&row[1 + at * Rule::Gauge.width()..]));
            GpuLoad {
                index: row[0] as usize,
                means: GpuGauges::from_array(
                    gauges.map(|gauge| gauge.mean().filter(|mean| mean.is_finite())),
                ),
                samples: gauges.iter().map(|gauge| gauge.count).max().unwrap_or(0),
                ranks: users
                    .iter()
                    .filter(|user| user[0] == row[0])
                    .filter(stays)
                    .map(|user| user[1] as u32)
                    .collect(),
            }
        };
        cells(self.load, width).chunks_exact(width).map(load).collect()
    }

    /// Projects the column at `position` of the load onto the ranks in a leader's `data`. Each gets the mean over its GPUs.
    pub fn on_ranks(self, data: &FrameData, position: u8) -> impl Iterator<Item = (u32, f64)> + use<> {
        let mut sums: BTreeMap<u32, [f64; 2]> = BTreeMap::new();
        for load in self.loads(data) {
            let Some(&Some(value)) = load.means.into_array().get(usize::from(position)) else { continue };
            for rank in load.ranks {
                let [sum, count] = sums.entry(rank).or_default();
                (*sum, *count) = (*sum + value, *count + 1.0);
            }
        }
        sums.into_iter().map(|(rank, [sum, count])| (rank, sum / count))
    }
}
