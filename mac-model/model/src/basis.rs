//! What an amount is divided by: nothing, the number of steps, or the elapsed seconds.

use crate::frame::{Axis, FrameData};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Total,
    PerStep,
    PerSecond,
}

impl Basis {
    pub fn for_axis(axis: Axis) -> Self {
        if axis == Axis::Step { Self::PerStep } else { Self::PerSecond }
    }

    pub fn divisor(self, steps: u64, elapsed_ns: u64) -> f64 {
        match self {
            Self::Total => 1.0,
            Self::PerStep => steps.max(1) as f64,
            Self::PerSecond => elapsed_ns.max(1) as f64 / 1e9,
        }
    }

    pub fn divisor_for(self, activity: &FrameData) -> f64 {
        self.divisor(activity.steps.count, activity.elapsed_ns)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Total => "in total",
            Self::PerStep => "per step",
            Self::PerSecond => "per second",
        }
    }
}
