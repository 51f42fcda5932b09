//! Reads a process's rank from the variables that `mpirun` or `srun` sets, so that it is known before `MPI_Init`.

/// The variables from which an MPI library learns its rank.
const MPI_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID"];

/// Returns the rank that `MPI_Init` would give this process, if a launcher has assigned one.
pub fn mpi_rank() -> Option<u32> {
    MPI_VARIABLES.into_iter().find_map(number)
}

/// Returns whether this process is rank 0, or has no rank. Only such a process prints a message that concerns the
/// whole job, so that the message appears once.
pub fn is_first_rank() -> bool {
    mpi_rank().or_else(|| number("SLURM_PROCID")).is_none_or(|rank| rank == 0)
}

/// Returns `None` if the variable is unset or is not a number.
fn number(variable: &str) -> Option<u32> {
    std::env::var(variable).ok()?.parse().ok()
}

/// Prints a warning that applies to every rank alike. Only the first rank writes the line.
pub fn warn_for_job(message: impl std::fmt::Display) {
    if is_first_rank() {
        rankscope_log::log(format_args!("warning: {message}"));
    }
}
