//! `rankscope run` as a wrapper: its flags, its errors, and how it hands over to the program. Most of these
//! tests start no MPI job, but `run` needs the installed libraries.

use rankscope_config::options::all_specs;
use rankscope_tests::scenarios::least_address_space;
use rankscope_tests::{Mpi, Sandbox};

#[test]
fn under_a_launcher_an_error_is_printed_once() {
    let job = Sandbox::new(Mpi::Open)
        .run("mpirun -n 4 rankscope run -- no-such-program")
        .printed_once("no such program");
    assert_ne!(job.code, 0);
}

#[test]
fn run_becomes_the_program_with_its_streams_signals_and_status() {
    let sandbox = Sandbox::new(Mpi::Open);
    let job =
        sandbox.run("echo in | rankscope run --mpi openmpi sh -c 'cat; echo $0 --display >&2; exit 7' zero");
    assert_eq!((job.code, &*job.stdout, &*job.stderr), (7, "in\n", "zero --display\n"));
    assert_eq!(sandbox.run("rankscope run --mpi openmpi -- sh -c 'kill -TERM $$'").code, 143);
    let signals = |prefix: &str| {
        sandbox
            .run(&format!("trap '' PIPE HUP; {prefix} grep -E '^Sig(Ign|Blk)' /proc/self/status"))
            .ok()
            .stdout
    };
    assert_eq!(signals("rankscope run --mpi openmpi --"), signals(""));
    assert_eq!(sandbox.list("."), [""; 0]);
}

#[test]
fn a_boolean_flag_takes_its_value_in_any_usual_way_or_none() {
    let sandbox = Sandbox::new(Mpi::Open);
    for spec in all_specs().filter(|spec| spec.placeholder == "BOOL") {
        let (flag, variable) = (format!("--{}", spec.name), spec.variable());
        for (typed, value) in
            [(" 1", "1"), (" 0 --", "0"), (" Off", "Off"), ("=0", "0"), ("", "1"), (" --", "1")]
        {
            let line = format!("rankscope run --mpi openmpi -o 1 {flag}{typed} printenv {variable}");
            assert_eq!(sandbox.run(&line).clean().stdout, format!("{value}\n"), "{line}");
        }
    }
    let run = "rankscope run --mpi openmpi --disable";
    assert_eq!(sandbox.run(&format!("{run} /bin/echo --disable 1")).clean().stdout, "--disable 1\n");
    assert_eq!(sandbox.run(&format!("{run} -- echo --disable 1")).clean().stdout, "--disable 1\n");
    assert_eq!(sandbox.run(&format!("{run} false")).code, 1);
}

#[test]
fn enumerated_values_may_be_in_any_case() {
    let sandbox = Sandbox::new(Mpi::Open);
    let typed =
        "rankscope run --mpi OpenMPI --display None --frameworks Kokkos --counters Page-Faults echo ran";
    assert_eq!(sandbox.run(typed).clean().stdout, sandbox.run(&typed.to_lowercase()).clean().stdout);
}

#[test]
fn run_starts_the_program_under_tight_limits() {
    let sandbox = Sandbox::new(Mpi::Open);
    let limit = least_address_space(&sandbox) + 1024;
    // The limit on processes does not bind root, so the stacks of threads are made too large to map as well.
    let limits = format!("export RUST_MIN_STACK={}; ulimit -u 1 -v {limit}", limit << 10);
    let job = sandbox.run(&format!("{limits}; exec rankscope run --mpi openmpi -- echo ran"));
    assert_eq!(job.clean().stdout, "ran\n");
}
