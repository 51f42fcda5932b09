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
mod attaching;
mod call_sites;
mod command;
mod comparing;
mod counting;
mod ecosystem_exports;
mod example;
mod families;
mod faults;
mod findings;
mod formats;
mod frameworks;
mod habits;
mod hooks;
mod hpcc;
mod images;
mod in_process;
mod install;
mod job_end;
mod lammps;
mod languages;
mod limits;
mod loading;
mod machines;
mod memcheck;
mod mishaps;
mod names;
mod restarts;
mod scale;
mod secrets;
mod stalls;
mod steering;
mod threads;
mod thrift;
mod typed_input;
mod unchanged;
mod unseen;
mod ways_to_mpi;
mod window;

use serde_json::Value;

/// Each task of a rank, with its calls.
fn task_calls(report: &Value, rank: usize) -> Value {
    let tasks = report["per_rank"][rank]["tasks"].as_object().unwrap();
    tasks.iter().map(|(name, task)| (name.clone(), task["calls"].clone())).collect()
}

/// One field of every rank in a report, by its JSON pointer.
fn per_rank(report: &Value, pointer: &str) -> Vec<Value> {
    report["per_rank"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rank| rank.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}
