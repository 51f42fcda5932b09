//! The tests that run real MPI jobs, with the installation that `make test` stages. `make test TESTS=lammps`
//! runs some of them.
//!
//! They assert what is exact: counts, bytes, names, exit statuses, orderings, and lower bounds that sleeps
//! guarantee. What rankscope concludes from measured times is tested on generated recordings, in the
//! `offline` target. No test is repeated when it fails.
//!
//! Two tests may run at the same time, unless one has an exclusive sandbox.

/// Makes two tests from each of these functions, which take a sandbox: one on Open MPI and one on MPICH.
macro_rules! on_both_mpis {
    ($($test:ident),+ $(,)?) => {
        on_both_mpis!(@ open_mpi, Open, $($test),+);
        on_both_mpis!(@ mpich, Mpich, $($test),+);
    };
    (@ $module:ident, $mpi:ident, $($test:ident),+) => {
        mod $module {
            $(#[test]
            fn $test() {
                super::$test(&rankscope_tests::Sandbox::new(rankscope_tests::Mpi::$mpi));
            })+
        }
    };
}

mod advice;
mod call_families;
mod call_sites;
mod collectors;
mod comparing;
mod counting;
mod delivery;
mod escaping;
mod failures;
mod file_io;
mod frameworks;
mod front_example;
mod gpu_ranges;
mod gpus;
mod helper_thread;
mod hooks;
mod hpcc;
mod images;
mod in_process;
mod inferred_steps;
mod install;
mod instructions;
mod job_end;
mod lammps;
mod languages;
mod limits;
mod linking;
mod loading;
mod overhead;
mod planted;
mod random_programs;
mod restarts;
mod roles;
mod run_command;
mod sampling;
mod scale;
mod scaling;
mod secrets;
mod stalls;
mod steering;
mod threads;
mod tool_failures;
mod topology;
mod traces;
mod tutorial;
mod unchanged_behaviour;
mod unrecorded_calls;
mod valid_usage;
mod viewers;
mod window;
