//! Sampled values: what survives of them when frames merge.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::table::{Bounds, Max, Merge};

/// A float in total order, so that it can be a key and merge whichever side comes first.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct OrderedF64(pub f64);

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

/// A value and when it was seen. Later samples are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sample {
    pub at_ns: u64,
    pub value: OrderedF64,
}

/// The summary of any number of samples. Only `sum` depends on the order of merging, by rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    pub count: u64,
    pub sum: f64,
    pub bounds: Bounds<OrderedF64>,
    pub last: Max<Option<Sample>>,
}

impl Gauge {
    pub fn from_sample(value: f64, at_ns: u64) -> Self {
        let real = OrderedF64(value);
        let last = Max(Some(Sample { at_ns, value: real }));
        Self { count: 1, sum: value, bounds: Bounds(Some((real, real))), last }
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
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
