//! What the launcher's variables say about a process before MPI has started.

/// The process's rank in its job, if it was started by a launcher.
pub fn rank() -> Option<u32> {
    let variables = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"];
    variables.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}

/// Whether this is the process that speaks for the job, so that a message appears once.
pub fn speaks() -> bool {
    rank().is_none_or(|rank| rank == 0)
}
