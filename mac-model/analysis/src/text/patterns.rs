//! The names and descriptions of communication patterns.

use rankscope_model::text::count;

use super::phrases::join;
use crate::patterns::Pattern;

impl Pattern {
    /// Returns a short name for a pane's title, such as `4 × 4 halo`.
    pub fn name(&self) -> String {
        match self {
            Self::Halo { grid, .. } if grid.len() == 1 => "1-D halo".into(),
            Self::Halo { grid, .. } => format!("{} halo", shape(grid)),
            Self::IrregularHalo { .. } => "irregular halo".into(),
            Self::Ring { .. } => "ring".into(),
            Self::MasterWorker { .. } => "master-worker".into(),
        }
    }

    /// Returns a description such as `2-D halo exchange on a grid of 4 × 4, periodic, with corners`.
    pub fn describe(&self) -> String {
        let name = self.name();
        match self {
            Self::Halo { grid, periodic, has_corners, .. } => match (&grid[..], wrapping(periodic)) {
                ([ranks], wrapping) => {
                    format!("{name} exchange among {}{wrapping}", count(*ranks as usize, "rank"))
                }
                (_, wrapping) => {
                    let reach = if *has_corners { "with corners" } else { "faces only" };
                    format!("{}-D halo exchange on a grid of {}{wrapping}, {reach}", grid.len(), shape(grid))
                }
            },
            Self::IrregularHalo { most_neighbours } => {
                format!("{name} exchange, with up to {most_neighbours} neighbours a rank")
            }
            Self::Ring { ranks } => format!("{name} of {}", count(*ranks, "rank")),
            Self::MasterWorker { master, workers } => {
                format!("{name}, with rank {master} serving {}", count(*workers, "worker"))
            }
        }
    }
}

fn shape(grid: &[u32]) -> String {
    join(grid, " × ")
}

/// Returns a clause such as `, periodic along axis 1`, or nothing if that is unknown on every axis.
fn wrapping(periodic: &[Option<bool>]) -> String {
    let wrapped = (1..).zip(periodic).filter(|axis| *axis.1 == Some(true));
    let axes: Vec<String> = wrapped.map(|axis: (u32, _)| axis.0.to_string()).collect();
    match (&axes[..], periodic.contains(&Some(false))) {
        ([], false) => String::new(),
        ([], true) => ", not periodic".into(),
        (_, false) => ", periodic".into(),
        ([axis], true) => format!(", periodic along axis {axis}"),
        (_, true) => format!(", periodic along axes {}", axes.join(" and ")),
    }
}
