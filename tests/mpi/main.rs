//! End-to-end tests. Run them with `make test`, or some with `make test TESTS=lammps`.

/// Makes a test for each MPI from each of these functions, which take a sandbox.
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
mod comparing;
mod counting;
mod escaping;
mod failures;
mod frameworks;
mod front_example;
mod hooks;
mod hpcc;
mod images;
mod in_process;
mod install;
mod job_end;
mod lammps;
mod languages;
mod limits;
mod linking;
mod loading;
mod overhead;
mod planted;
mod restarts;
mod run_command;
mod scale;
mod secrets;
mod stalls;
mod steering;
mod threads;
mod tool_failures;
mod topology;
mod tutorial;
mod unchanged_behaviour;
mod unrecorded_calls;
mod valid_usage;
mod viewers;
mod window;
