//! How a measured amount is normalised for display: as a total, per step, or per second.

use crate::frame::{Axis, FrameData};

/// What an amount is divided by before it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The amount is not divided.
    Total,
    /// The amount is divided by the number of steps.
    PerStep,
    /// The amount is divided by the elapsed seconds.
    PerSecond,
}

impl Basis {
    /// Returns "per step" for data that is indexed by step, and "per second" for data that is indexed by time.
    pub fn for_axis(axis: Axis) -> Self {
        if axis == Axis::Step { Self::PerStep } else { Self::PerSecond }
    }

    /// Returns the number to divide by. It is never zero.
    pub fn divisor(self, steps: u64, elapsed_ns: u64) -> f64 {
        match self {
            Self::Total => 1.0,
            Self::PerStep => steps.max(1) as f64,
            Self::PerSecond => elapsed_ns.max(1) as f64 / 1e9,
        }
    }

    /// Returns the number to divide the amounts in `data` by.
    pub fn divisor_for(self, data: &FrameData) -> f64 {
        self.divisor(data.steps.count, data.elapsed_ns)
    }

    /// Returns the words that follow a value, such as `per step`.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Total => "in total",
            Self::PerStep => "per step",
            Self::PerSecond => "per second",
        }
    }
}
