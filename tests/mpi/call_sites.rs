//! Call sites, which are the places in a program that call MPI, and the steps that `--step-on` derives from
//! them.

use rankscope_tests::{LINK, Sandbox, WARNINGS, line_of, per_rank};
use serde_json::{Value, json};

on_both_mpis!(
    sites_are_named_as_far_as_debug_information_and_symbols_allow,
    step_on_derives_steps_from_a_function
);

/// Builds `sites.cpp` with these compiler flags.
fn build(sandbox: &Sandbox, flags: &str) {
    sandbox
        .run(&format!(
            "mpicxx {WARNINGS} -DOMPI_SKIP_MPICXX {flags} $SOURCE/tests/fixtures/programs/sites.cpp -o sites"
        ))
        .ok();
}

/// Returns the calling function, file name, line and number of calls of the costliest site of the MPI
/// function `mpi`.
fn site(sandbox: &Sandbox, mpi: &str) -> Value {
    let report = sandbox.report("out");
    let site = report["call_sites"].as_array().unwrap().iter().find(|site| site["mpi"] == mpi).unwrap();
    json!([
        site["function"],
        site["file"].as_str().and_then(|path| path.rsplit('/').next()),
        site["line"],
        site["calls"]
    ])
}

fn sites_are_named_as_far_as_debug_information_and_symbols_allow(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    let line = line_of("sites.cpp", "MPI_Sendrecv");
    for (flags, expected) in [
        ("-O2 -g", json!(["grid::Halo<double>::swap", "sites.cpp", line, 160])),
        ("-O2 -no-pie", json!(["main", null, null, 160])),
        ("-O2 -s", json!([null, null, null, 160])),
    ] {
        build(sandbox, flags);
        sandbox.record(2, "./sites").clean();
        std::fs::remove_file(sandbox.path("sites")).unwrap();
        assert_eq!(site(sandbox, "MPI_Sendrecv"), expected);
    }
    assert!(sandbox.run("rankscope report out").clean().stdout.contains("MPI_Barrier in sites+0x"));

    sandbox.compile_fortran("ring.F90", "-g -DBINDING=90");
    sandbox.record(2, "./ring").clean();
    assert_eq!(site(sandbox, "MPI_Allreduce")[1], "ring.F90");
}

fn step_on_derives_steps_from_a_function(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    let run = |name: &str, program: &str| {
        let job = sandbox
            .run(&format!("mpirun -n 2 rankscope run --display none -o out --step-on '{name}' -- {program}"));
        (job.ok(), per_rank(&sandbox.report("out"), "/steps"))
    };
    build(sandbox, "-O2 -g");
    let (job, steps) = run(" mpi_barrier", "./sites");
    assert!(job.messages().is_empty() && steps == [4, 4], "{steps:?}");
    let steps = run("Halo::swap", "./sites").1;
    assert!(steps.iter().all(|steps| (40..=42).contains(&steps.as_u64().unwrap())), "{steps:?}");
    assert_eq!(run("swop", "./sites").0.printed_once("found no MPI call to “swop”").code, 0);

    sandbox.compile("loops.c", LINK);
    let (job, steps) = run("MPI_Allreduce", "./loops block full 8");
    job.printed_once("the program calls the step hook");
    assert_eq!(steps, [9, 9]);
}
