//! Fits a scaling law, such as `c₀ + c₁ · n³ · log₂(n)`, to one figure of several runs, and predicts from it.
//!
//! A *parameter* is a number that differs between the runs, such as the number of ranks. A *point* gives a value to each of
//! one or two parameters, and runs at the same point are *repeats*. A [`Design`] holds the points of the runs, and
//! [`Design::fit`] gives a [`Fit`], whose predictions are [`Estimate`]s. `docs/scaling.md` describes the method.

#![forbid(unsafe_code)]

mod design;
mod estimate;
mod fit;
mod joint;
mod law;
mod least_squares;
mod prior;
mod search;

pub use self::design::Design;
pub use self::estimate::{Estimate, student_t};
pub use self::fit::Fit;
pub use self::law::{Factor, Law, Point, Term};
pub use self::least_squares::Measurement;
pub use self::prior::Prior;
