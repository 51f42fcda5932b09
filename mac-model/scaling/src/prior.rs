//! What is expected of a kind of figure before it is measured: its noise, and how simple its law is.
//!
//! A *penalty* is a difference of log-likelihoods. A law with a penalty of 1 must be e times as likely to draw level.

/// The expectations for one kind of figure. The residuals and the repeats correct the noise.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    /// The standard deviation, as a fraction of the figure.
    pub(crate) relative_noise: f64,
    /// The least standard deviation.
    pub(crate) least_noise: f64,
    /// The multiplier on the penalties of fractional powers and of logarithms.
    pub(crate) weight_of_factors: f64,
    pub(crate) penalty_of_constant: f64,
    pub(crate) penalty_of_negative_term: f64,
}

impl Prior {
    /// For a time in nanoseconds that a clock has measured. Most parts have a fixed cost, and a law without one makes up for it with
    /// too low a power. So a constant is favoured.
    pub const TIME: Self = Self {
        relative_noise: 0.05,
        least_noise: 2000.0,
        weight_of_factors: 1.0,
        penalty_of_constant: -1.0,
        penalty_of_negative_term: 5.0,
    };
    /// For a time that is estimated from samples. The small runs have so few that a constant or a fractional power would mostly fit
    /// their error.
    pub const SAMPLED_TIME: Self = Self { weight_of_factors: 3.5, penalty_of_constant: 2.0, ..Self::TIME };
    /// For a count, which a law of the right form gives exactly. Such forms are often differences, as `ranks - 1` is.
    pub const COUNT: Self =
        Self { relative_noise: 0.0005, least_noise: 0.0, penalty_of_negative_term: 2.0, ..Self::TIME };
}
