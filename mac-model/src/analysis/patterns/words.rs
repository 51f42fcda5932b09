//! Patterns as people read them.

use super::Pattern;
use crate::text::count;

impl Pattern {
    /// `2-D halo exchange`.
    pub fn name(&self) -> String {
        match self {
            Self::Halo { grid, .. } => format!("{}-D halo exchange", grid.len()),
            Self::IrregularHalo { .. } => "irregular halo exchange".into(),
            Self::Ring { .. } => "ring".into(),
            Self::MasterWorker { .. } => "master-worker".into(),
        }
    }

    /// `2-D halo exchange on a 4 × 4 grid, periodic, with corners`.
    pub fn describe(&self) -> String {
        let rest = match self {
            Self::Halo { grid, periodic, has_corners, .. } => {
                let (place, reach) = match (&grid[..], has_corners) {
                    ([ranks], _) => (format!("among {}", count(*ranks as usize, "rank")), ""),
                    (_, has_corners) => (
                        format!(
                            "on a grid of {}",
                            grid.iter().map(u32::to_string).collect::<Vec<_>>().join(" × ")
                        ),
                        if *has_corners { ", with corners" } else { ", faces only" },
                    ),
                };
                format!(" {place}{}{reach}", wrapping(periodic))
            }
            Self::IrregularHalo { most_neighbours } => {
                format!(", with up to {most_neighbours} neighbours a rank")
            }
            Self::Ring { ranks } => format!(" of {}", count(*ranks, "rank")),
            Self::MasterWorker { master, workers } => {
                format!(", with rank {master} serving {}", count(*workers, "worker"))
            }
        };
        self.name() + &rest
    }
}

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
