//! The reasons why runs cannot be modelled.

/// The fewest different values of a parameter from which a law is fitted.
pub(super) const MIN_VALUES: usize = 5;

/// The reason why runs cannot be modelled.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The named run has no end, and no range of it was selected.
    #[error("{0} did not finish, so it has no total time; --steps can select a range that all runs have")]
    Unfinished(String),
    /// The two named runs are of different programs.
    #[error("{0} and {1} are runs of unlike programs: they have few tasks and MPI calls in common")]
    UnlikePrograms(String, String),
    /// There are more than two parameters.
    #[error("a model has one or two parameters, but there are {0}")]
    TooManyParameters(String),
    /// The named parameter was given twice.
    #[error("'{0}' is given twice")]
    Twice(String),
    /// The named parameter of the prediction is not one of the model's.
    #[error("--predict names '{0}', but the parameters are {1}")]
    UnknownParameter(String, String),
    /// The named run lacks the named metadata.
    #[error(
        "{0} has no metadata '{1}' that is a number; give the runs' values in their order, as in --parameter {1}=4,6,8,10,12"
    )]
    NoValue(String, String),
    /// The named parameter has this many values, for that many runs.
    #[error("--parameter {0} has {1} values for {2} runs; give one for each run, in their order")]
    ValueCount(String, usize, usize),
    /// The named parameter has this value.
    #[error("{0} is {1}, but a parameter must lie between 1e-9 and 1e15")]
    OutOfRange(String, f64),
    /// The named parameter has only the listed values.
    #[error(
        "too few points: a law needs runs at {MIN_VALUES} or more values of {0}, and these have only {1}; record more, or name another --parameter"
    )]
    TooFewPoints(String, String),
    /// The two named parameters change together.
    #[error(
        "{0} and {1} change together in these runs, so their effects cannot be told apart; model one of them, or vary each alone"
    )]
    Confounded(String, String),
    /// No part has this name.
    #[error("no part is named '{0}'; the output without --faster lists the parts")]
    UnknownPart(String),
}
