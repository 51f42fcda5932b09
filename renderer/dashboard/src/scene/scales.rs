//! The colour scales that the panes of one picture share.
//!
//! A *scene* is the analysed data that one picture shows. A *patch* is a box of the program's mesh that one
//! rank owns.

use crate::scale::Scale;

/// The colour scales of a scene, for ranks, patches and traffic.
#[derive(Clone)]
pub struct Scales {
    /// The scale of the values that ranks are coloured by, after any roll-up to nodes or other groups.
    pub(crate) rank: Scale,
    /// The scale of the ranks' own values, before the roll-up.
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
    /// Returns scales that cover the values of both pictures.
    pub fn union(&self, other: &Self) -> Self {
        Self {
            rank: self.rank.union(&other.rank),
            own: self.own.union(&other.own),
            patch: self.patch.union(&other.patch),
            traffic: self.traffic.union(&other.traffic),
        }
    }
}
