//! The file formats of `rankscope export`, one per module. Two formats take several runs, loaded one at a
//! time: [`MetricsCsv`] writes each as it is added, and [`ExtrapRun`] keeps the little that [`extrap()`]
//! needs of each.
//!
//! Each format checks that the run suits it before it writes its first byte, so a refusal leaves no partial file.

mod error;
mod extrap;
mod folded;
mod frames;
mod matrix;
mod metrics;
mod perfetto;
mod perfetto_events;
mod perfetto_schema;
mod perfetto_writer;
mod placement;
mod vtk;

pub use self::error::ExportError;
pub use self::extrap::{ExtrapRun, extrap};
pub use self::folded::folded;
pub use self::matrix::matrix_csv;
pub use self::metrics::{CsvContents, MetricsCsv};
pub use self::perfetto::perfetto;
pub use self::placement::{cray_order, rankfile, slurm_hosts};
pub use self::vtk::vtk;
