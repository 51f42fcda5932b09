//! The panes of the dashboard. Each module draws one region of the screen from a scene, the analysed data of
//! one picture. `pane`, `binned_axis`, `legend`, `plot` and `rank_tile` hold what several panes share. `histogram`,
//! `rank_bars` and `stall` are views within the `detail` pane, and the Application pane also uses
//! `rank_bars`.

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
mod plot;
mod rank_bars;
mod rank_tile;
mod stall;
pub(crate) mod steps;
pub(crate) mod timeline;

use self::binned_axis::BinnedAxis;
pub(crate) use self::pane::{Pane, ZoomArea};
pub(crate) use self::plot::plot_area;
use self::rank_tile::rank_tile;
