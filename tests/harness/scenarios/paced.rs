//! A ring job in which the test sets the time of one task: as a real job, and as a generated recording.

use crate::lockstep::Lockstep;
use crate::sandbox::{LINK, Sandbox};

/// Builds `paced.c`, and records it once for each entry of `runs`: a folder, a number of ranks, and its
/// arguments.
pub fn record_paced(sandbox: &Sandbox, runs: &[(&str, u32, &str)]) {
    sandbox.compile("paced.c", LINK);
    for (folder, ranks, arguments) in runs {
        let line =
            format!("mpirun -n {ranks} rankscope run --display none -o {folder} -- ./paced {arguments}");
        sandbox.run(&line).clean();
    }
}

/// Writes into `folder` what `paced.c` would record on a machine with no noise. The task `solve/flux` takes
/// `flux_ms[0]` on rank 0 and `flux_ms[1]` on the other ranks, and the task `limit` takes 20 ms.
pub fn generate_paced(sandbox: &Sandbox, folder: &str, shape: Lockstep, flux_ms: [f64; 2]) {
    shape.write(&sandbox.path(folder), |rank, work| {
        let patch = (rank.into(), [rank.into(), 0.0], 1.0);
        work.patch_task(patch, "solve/flux", flux_ms[usize::from(rank > 0)]);
        work.patch_task(patch, "limit", 20.0);
    });
}
