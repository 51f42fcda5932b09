//! The parts of the dashboard, each of which draws one region of a scene.

pub(crate) mod application;
pub(crate) mod banner;
mod binned_axis;
pub(crate) mod communication;
pub(crate) mod detail;
pub(crate) mod header;
mod histogram;
pub(crate) mod legend;
pub(crate) mod machine;
mod pane;
mod rank_bars;
mod rank_tile;
mod stall;
pub(crate) mod steps;

use self::binned_axis::Ruler;
pub(crate) use self::pane::{Pane, Stage};
use self::rank_tile::rank_tile;
