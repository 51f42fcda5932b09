//! What the launcher's variables say about a process before MPI has started.

/// The variables from which an MPI library learns its rank.
const MPI_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID"];

/// The rank that `MPI_Init` would give this process, if a launcher has arranged one.
pub fn mpi_rank() -> Option<u32> {
    MPI_VARIABLES.into_iter().find_map(number)
}

/// Whether this is the process that speaks for the job, so that a message appears once.
pub fn speaks() -> bool {
    mpi_rank().or_else(|| number("SLURM_PROCID")).is_none_or(|rank| rank == 0)
}

fn number(variable: &str) -> Option<u32> {
    std::env::var(variable).ok()?.parse().ok()
}

/// Warns of something that every rank finds alike. Only the launcher's first rank writes the line.
pub fn warn_for_job(message: impl std::fmt::Display) {
    if speaks() {
        rankscope_log::log(format_args!("warning: {message}"));
    }
}
