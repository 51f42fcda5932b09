//! Gauges: values that are sampled rather than counted, such as resident memory or a solver's residual.
//!
//! Samples are not kept one by one. A gauge keeps their count, sum, extremes and latest value, all of which can be
//! merged when the measurements of several steps are combined.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::cells::Cells;
use crate::cells_of_fields;
use crate::table::{Bounds, Max, Merge};

/// A float with a total order, so that it can be a table key and its minimum does not depend on the merge order.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct OrderedF64(pub f64);
cells_of_fields!(OrderedF64 { 0: f64 });

impl Ord for OrderedF64 {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for OrderedF64 {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OrderedF64 {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for OrderedF64 {}

/// A value and the time at which it was sampled. Samples are ordered by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sample {
    /// Nanoseconds since the recording began.
    pub at_ns: u64,
    /// The sampled value.
    pub value: OrderedF64,
}
cells_of_fields!(Sample { at_ns: u64, value: OrderedF64 });

/// A summary of any number of samples. Only `sum` depends on the order of merging, through rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    /// The number of samples.
    pub count: u64,
    /// The sum of the samples.
    pub sum: f64,
    /// The lowest and the highest sample.
    pub bounds: Bounds<OrderedF64>,
    /// The latest sample.
    pub last: Max<Option<Sample>>,
}

impl Gauge {
    /// The position of the latest sample's time among a gauge's cells.
    pub(crate) const TIME_CELL: usize = 4;

    /// Reads the six cells of a gauge. Without samples, all but the first are ignored.
    pub(crate) fn from_cells(cells: &[u64]) -> Self {
        let real = |at: usize| OrderedF64(f64::from_bits(cells[at]));
        if cells[0] == 0 {
            return Self::default();
        }
        let last = Max(Some(Sample { at_ns: cells[Self::TIME_CELL], value: real(5) }));
        Self { count: cells[0], sum: real(1).0, bounds: Bounds(Some((real(2), real(3)))), last }
    }

    /// Returns the summary of a single sample.
    pub fn from_sample(value: f64, at_ns: u64) -> Self {
        let ordered = OrderedF64(value);
        let last = Max(Some(Sample { at_ns, value: ordered }));
        Self { count: 1, sum: value, bounds: Bounds(Some((ordered, ordered))), last }
    }

    /// Returns the mean of the samples, or `None` if there are none.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

/// The cells are the count, the sum, the lowest and highest sample, and the time and value of the latest.
impl Cells for Gauge {
    const WIDTH: usize = 6;

    fn write(&self, cells: &mut [u64]) {
        let last = self.last.0.map(|sample| (sample.at_ns, sample.value)).unwrap_or_default();
        ((self.count, self.sum), (self.bounds.0.unwrap_or_default(), last)).write(cells);
    }

    fn read(cells: &[u64]) -> Option<Self> {
        Some(Self::from_cells(cells))
    }
}

impl Merge for Gauge {
    fn merge(&mut self, other: &Self) {
        self.count.merge(&other.count);
        self.sum += other.sum;
        self.bounds.merge(&other.bounds);
        self.last.merge(&other.last);
    }
}
