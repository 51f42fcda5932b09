//! The scales of one picture.

use crate::scale::Scale;

#[derive(Clone)]
pub struct Scales {
    /// Of the values that ranks are painted with, and of their own values before the roll-up.
    pub(crate) rank: Scale,
    pub(crate) own: Scale,
    pub(crate) patch: Scale,
    pub(crate) traffic: Scale,
}

impl Default for Scales {
    fn default() -> Self {
        let none = Scale::linear([], "");
        Self { rank: none.clone(), own: none.clone(), patch: none, traffic: Scale::log([], "") }
    }
}

impl Scales {
    /// Scales that serve both pictures.
    pub fn joined(&self, other: &Self) -> Self {
        Self {
            rank: self.rank.joined(&other.rank),
            own: self.own.joined(&other.own),
            patch: self.patch.joined(&other.patch),
            traffic: self.traffic.joined(&other.traffic),
        }
    }
}
