//! The few figures that stand beside the headline of a scene, which is the analysed data that one picture shows.

use rankscope_analysis::efficiency::Efficiency;
use rankscope_model::basis::Basis;
use rankscope_model::text::{duration, percent};

use super::Scene;

/// The name of the figure for the load balance.
pub(crate) const LOAD_BALANCE: &str = "load balance";

/// One figure.
pub struct KeyFigure {
    /// The number with its unit.
    pub value: String,
    /// A label of one or two words.
    pub name: &'static str,
    /// The definition, for a tooltip.
    pub meaning: &'static str,
    /// Whether it is an efficiency that is too low.
    pub is_poor: bool,
}

impl Scene {
    /// Returns the time, the efficiencies and rankscope's overhead. There are none until some time has been recorded.
    pub fn key_figures(&self) -> Vec<KeyFigure> {
        let Some(Efficiency { load_balance, communication, parallel }) = self.efficiency else {
            return Vec::new();
        };
        let plain = |value, name, meaning| KeyFigure { value, name, meaning, is_poor: false };
        let rated = |value, name, meaning| KeyFigure {
            is_poor: value < Efficiency::ACCEPTABLE,
            ..plain(percent(value), name, meaning)
        };
        let name = if self.basis == Basis::PerStep { "step" } else { "elapsed" };
        let mut figures = vec![
            plain(duration(self.longest_ns), name, "Wall time, on the rank that took longest"),
            rated(
                load_balance,
                LOAD_BALANCE,
                "The ranks' mean compute time, divided by the longest compute time",
            ),
            rated(
                communication,
                "comm. efficiency",
                "The longest compute time of any rank, divided by the elapsed time",
            ),
            rated(
                parallel,
                "parallel efficiency",
                "The ranks' mean compute time, divided by the elapsed time",
            ),
        ];
        figures.extend(self.overhead.map(|share| {
            plain(
                format!("{:.1}%", share * 100.0),
                "our overhead",
                "The share of the time that rankscope itself took",
            )
        }));
        figures
    }
}
