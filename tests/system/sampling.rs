//! Samples real programs from Debian beside `perf record`, which watches the same processes, and each supported Python.

use std::collections::BTreeMap;

use rankscope_model::function_kind::file_name;
use rankscope_tests::scenarios::assert_python_is_sampled;
use rankscope_tests::{LINK, Mpi, Sandbox, built, sampled_function};
use serde_json::Value;

use crate::inputs::{set_up_pitz_daily, set_up_water_box};

/// The file names of the modules that perf sees and rankscope counts as MPI calls, or as its own work.
const LEFT_OUT: [&str; 5] = ["libmpi.", "libopen-", "mca_", "libevent", "librankscope"];
/// The starts of the names of C library functions that mostly run inside MPI calls here.
const CALLED_BY_MPI: [&str; 2] = ["__sched_yield", "__memmove"];

/// Returns a function's name without its template arguments, which the two tools spell differently.
fn plain_name(name: &str) -> String {
    let mut depth = 0;
    let is_outside = |character: &char| {
        depth += i32::from(*character == '<');
        let is_outside = depth == 0;
        depth -= i32::from(*character == '>');
        is_outside
    };
    name.chars().filter(is_outside).collect()
}

/// Records `program` on two ranks, and checks that perf's five costliest functions have the same share of the CPU time
/// in the report, within 3 points or three standard errors. Returns the report.
fn assert_agrees_with_perf(sandbox: &Sandbox, program: &str) -> Value {
    let perf = "perf record --quiet --no-buildid --event cpu-clock:u --count 1000000 -o perf.$$";
    sandbox
        .run(&format!("mpirun -n 2 sh -c 'exec {perf} rankscope run --display none -o out -- {program}'"))
        .ok();
    let listed =
        sandbox.run("for file in perf.*; do perf script -i $file --fields ip,sym,dso; done").ok().stdout;
    let mut perfs = BTreeMap::<String, f64>::new();
    for line in listed.lines() {
        let (name, module) = line.trim().split_once(' ').and_then(|it| it.1.rsplit_once(" (")).unwrap();
        let module = file_name(module.trim_end_matches(')'));
        // perf has a library's real name, and rankscope the name by which it was loaded.
        let name = if name == "[unknown]" {
            format!("[{}", module.split('.').next().unwrap())
        } else {
            plain_name(name)
        };
        if !LEFT_OUT.iter().any(|start| module.starts_with(start))
            && !CALLED_BY_MPI.iter().any(|start| name.starts_with(start))
        {
            *perfs.entry(name).or_default() += 0.001;
        }
    }
    let (report, all_s) = (sandbox.report("out"), 0.001 * listed.lines().count() as f64);
    let mut perfs = Vec::from_iter(perfs);
    perfs.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (name, perf_s) in &perfs[..5] {
        let is_it = |function: &&Value| {
            let own = function["name"].as_str().unwrap();
            plain_name(own) == *name || own.starts_with(&format!("{name}."))
        };
        let own_s: f64 = report["functions"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_it)
            .map(|it| it["self_s"].as_f64().unwrap())
            .sum();
        println!(
            "{name}: {:.1}% by perf, {:.1}% by rankscope",
            100.0 * perf_s / all_s,
            100.0 * own_s / all_s
        );
        assert!((own_s - perf_s).abs() <= f64::max(0.03 * all_s, 3.0 * (perf_s / 79.0).sqrt()), "{name}");
        assert!(own_s > 0.0, "{name}");
    }
    report
}

#[test]
fn lammps_agrees_with_perf() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.run("sed 's/^run.*/run 4000/' /usr/share/lammps/examples/melt/in.melt > in.melt").ok();
    assert_agrees_with_perf(&sandbox, "lmp -in in.melt");
}

#[test]
fn gromacs_agrees_with_perf() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    set_up_water_box(&sandbox);
    assert_agrees_with_perf(&sandbox, "gmx_mpi mdrun -ntomp 1 -notunepme");
}

#[test]
fn openfoam_agrees_with_perf_and_has_the_solvers_callers_above_pstream() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    set_up_pitz_daily(&mut sandbox);
    let report = assert_agrees_with_perf(&sandbox, "simpleFoam -parallel");
    let site = &report["call_sites"][0];
    let callers = Vec::from_iter(site["callers"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    assert!(callers[0].contains("Pstream") && callers.last() == Some(&"[simpleFoam]"), "{site:#}");
    let text = sandbox.run("rankscope report out").clean().stdout;
    assert!(text.contains("Caller of MPI") && text.contains(", through Foam::"), "{text}");
}

#[test]
fn a_program_under_gdb_stops_at_its_breakpoint_and_is_sampled() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("sampled.c", &format!("-g -O2 -fno-ipa-icf -pthread {LINK}"));
    let gdb = "gdb -batch -return-child-result -ex 'set breakpoint pending on' -ex 'tbreak exchange' -ex run -ex continue --args";
    let job = sandbox
        .run(&format!("mpirun -n 1 {gdb} rankscope run --display none -o out -- ./sampled uneven"))
        .ok();
    assert!(
        job.stdout.contains("hit Temporary breakpoint 1") && !job.stdout.contains("SIG"),
        "{}",
        job.stdout
    );
    let report = sandbox.report("out");
    assert!(sampled_function(&report, "diffuse")["self_s"].as_f64().unwrap() > 0.3);
}

#[test]
fn every_supported_python_has_its_functions_and_lines() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    for minor in 10..=14 {
        println!("Python 3.{minor}");
        assert_python_is_sampled(
            &sandbox,
            built(&format!("../mpis/python3.{minor}/bin/python")).to_str().unwrap(),
        );
    }
}
