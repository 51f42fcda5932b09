//! Each export of `rankscope export`, read back by the tool that it is meant for: Perfetto, OTF2, Extra-P,
//! pandas and VTK. `make test-all` installs those tools.

use rankscope_tests::scenarios::{generate_paced, record_paced};
use rankscope_tests::{Lockstep, Mpi, Sandbox};
use serde_json::{Value, json};

/// The name of a metric of `paced.c`, which needs escaping in every format.
const RESIDUAL: &str = "=residual, \"<L2>\"";

/// Exports a recording to `file`, and returns the JSON that `tests/fixtures/consumers/read_CONSUMER.py`
/// prints for it.
fn read_back(sandbox: &Sandbox, consumer: &str, arguments: &str, file: &str) -> Value {
    sandbox.run(&format!("rankscope export {arguments} -o {file}")).clean();
    let script = format!("$SOURCE/tests/fixtures/consumers/read_{consumer}.py");
    let read =
        sandbox.run(&format!("PYTHONPATH=$BUILT/../consumers MPLCONFIGDIR=. $PYTHON {script} {file}")).ok();
    assert!(!read.stderr.contains("ERR") && !read.stderr.contains("[OTF2]"), "{}", read.stderr);
    serde_json::from_str(&read.stdout).unwrap()
}

/// Asserts that `value` differs from `expected` by at most this `share` of it.
#[track_caller]
fn assert_near(value: &Value, expected: f64, share: f64) {
    assert!(
        value.as_f64().is_some_and(|it| (it / expected - 1.0).abs() <= share),
        "{value} is not {expected}"
    );
}

fn figure_at(report: &Value, pointer: &str) -> f64 {
    report.pointer(pointer).unwrap().as_f64().unwrap()
}

#[test]
fn perfettos_schema_reads_each_ranks_steps_shares_and_counters() {
    let sandbox = Sandbox::new(Mpi::Open);
    record_paced(&sandbox, &[("out", 2, "6 20 10 100")]);
    let (trace, report) =
        (read_back(&sandbox, "perfetto", "out --format perfetto", "out.pftrace"), sandbox.report("out"));
    assert_eq!(trace.as_array().unwrap().len(), 2);
    for (rank, own) in report["per_rank"].as_array().unwrap().iter().enumerate() {
        let process = &trace[rank];
        let slices = |track: &str| process[track].as_array().unwrap().iter();
        let sum = |track, name: &str| {
            let named = slices(track).filter(|slice| slice[0].as_str().unwrap().starts_with(name));
            json!(named.map(|slice| slice[1].as_f64().unwrap()).sum::<f64>() / 1e9)
        };
        assert!(slices("steps").chain(slices("time, summed and not in order")).all(|slice| slice[2] == 0));
        assert_eq!(process["name"], format!("rank {rank} on {}", own["host"].as_str().unwrap()));
        let names: Vec<_> = slices("steps").map(|slice| slice[0].as_str().unwrap()).collect();
        assert_eq!(
            names,
            ["set-up and step 1", "step 2", "step 3", "step 4", "step 5", "step 6", "after 6 steps"]
        );
        assert_near(&sum("steps", ""), figure_at(own, "/compute_s") + figure_at(own, "/mpi_s"), 1e-6);
        assert_near(
            &sum("time, summed and not in order", "solve/flux"),
            figure_at(own, "/tasks/solve~1flux/time_s"),
            0.01,
        );
        assert_eq!(process["bytes sent, per step"], json!([108.0, 100.0, 0.0]));
        assert_eq!(
            process[format!("{RESIDUAL}, mean")],
            json!([1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(|step| 1.0 / step))
        );
    }
    let part = read_back(&sandbox, "perfetto", "out --format perfetto --steps 3..4", "part.pftrace");
    assert_eq!([&part[1]["steps"][0][0], &part[1]["steps"][2]], [&json!("step 3"), &Value::Null]);
}

/// Traces all of LAMMPS into `lammps`, and of some random programs with two threads into `random`.
fn with_traces() -> Sandbox {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("random_program.c", "-pthread");
    for (folder, program) in
        [("lammps", "lmp -in /usr/share/lammps/examples/melt/in.melt"), ("random", "./random_program 0 5 2")]
    {
        sandbox
            .run(&format!(
                "mpirun -n 4 rankscope run --display none --trace-time 0.. -o {folder} -- {program}"
            ))
            .clean();
    }
    sandbox
}

#[test]
fn perfetto_has_a_traces_calls_and_a_flow_for_each_message() {
    let sandbox = with_traces();
    for folder in ["lammps", "random"] {
        let trace = read_back(&sandbox, "perfetto", &format!("{folder} --format perfetto"), "out.pftrace");
        for ((from, to), (messages, _)) in sandbox.matrix(folder, "p2p") {
            let flows = trace[to as usize]["flows"].as_array().unwrap();
            assert_eq!(flows.iter().filter(|&sender| sender == from).count() as u64, messages, "{folder}");
        }
        if folder == "lammps" {
            let sends =
                trace[1]["thread 0"].as_array().unwrap().iter().filter(|slice| slice[0] == "MPI_Send");
            assert_eq!(sends.count(), sandbox.report(folder)["per_rank"][1]["mpi"]["MPI_Send"]["calls"]);
        }
    }
}

#[test]
fn otf2s_readers_find_every_message_and_give_no_warning() {
    let sandbox = with_traces();
    for folder in ["lammps", "random"] {
        let read = read_back(&sandbox, "otf2", &format!("{folder} --format otf2"), &format!("{folder}-otf2"));
        let rows = sandbox.matrix(folder, "p2p").into_iter().flat_map(|((from, to), (messages, bytes))| {
            [(format!("{from} {to} messages"), messages), (format!("{from} {to} bytes"), bytes)]
        });
        let matrix = Value::from_iter(rows);
        assert_eq!([&read["sent"], &read["received"]], [&matrix; 2], "{folder}");
        let calls = &sandbox.report(folder)["per_rank"][2]["mpi"];
        assert_eq!(read["calls"]["2 MPI_Allreduce"], calls["MPI_Allreduce"]["calls"]);
        assert!(read["collectives"]["2"].as_u64() > Some(0));
        let printed = sandbox
            .run(&format!("otf2-print --warnings-as-errors --show-all {folder}-otf2/traces.otf2"))
            .ok();
        assert!(printed.stderr.is_empty() && !printed.stdout.contains("INVALID"), "{}", printed.stderr);
    }
}

#[test]
fn extra_p_recovers_a_planted_law_of_growth() {
    let sandbox = Sandbox::new(Mpi::Open);
    // The parameter is the size of the halo, which two ranks send. The time of flux grows with its square.
    for size in [1_u32, 2, 4, 7, 10] {
        let shape = Lockstep { halo_bytes: size.into(), ..Lockstep::PAIR };
        generate_paced(&sandbox, &format!("size{size}"), shape, [f64::from(20 + 3 * size * size); 2]);
    }
    let laws = read_back(&sandbox, "extrap", "size* --format extrap", "runs.jsonl");
    assert_eq!(laws["parameters"], json!(["halo"]));
    let (flux, bytes) = (&laws["time of step->compute->solve->flux"][0], &laws["bytes of step"][0]);
    let growth = |size: f64| {
        let exponent = |kind: &str| flux[kind].as_f64().unwrap_or(0.0);
        figure_at(flux, "/coefficient")
            * size.powf(exponent("polynomial"))
            * size.log2().powf(exponent("logarithm"))
    };
    assert_near(&json!(growth(20.0)), 0.003 * 400.0, 0.2);
    assert_eq!((&bytes["polynomial"], &bytes["logarithm"]), (&json!(1.0), &Value::Null), "{laws}");
    assert_near(&bytes["coefficient"], 2.0, 1e-6);
    println!("flux grows as {flux}");
}

#[test]
fn pandas_sums_the_tidy_table_to_the_reports_totals() {
    let sandbox = Sandbox::new(Mpi::Open);
    record_paced(&sandbox, &[("a", 2, "5 2 2 100"), ("b", 3, "7 2 2 10")]);
    let sums = read_back(&sandbox, "csv", "a b --format metrics-csv", "all.csv");
    for (run, steps, halo) in [("a", 5.0, 100.0), ("b", 7.0, 10.0)] {
        for (rank, own) in sandbox.report(run)["per_rank"].as_array().unwrap().iter().enumerate() {
            let sum = |figure: &str| &sums[format!("{run} {rank} {figure}")];
            for (figure, pointer) in [
                ("rank mpi total", "/mpi_s"),
                ("task solve total", "/tasks/solve/time_s"),
                ("patch-task solve/flux total", "/tasks/solve~1flux/time_s"),
                ("function MPI_Barrier total", "/mpi/MPI_Barrier/time_s"),
                ("counter CPU time total", "/cpu_s"),
            ] {
                assert_near(sum(figure), figure_at(own, pointer) * 1e9, 1e-6);
            }
            assert_eq!(sum("task solve/flux calls"), steps);
            assert_eq!(sum("function MPI_Sendrecv bytes"), 2.0 * halo * steps);
            assert_eq!(sum(&format!("gauge '{RESIDUAL} samples")), steps);
            assert_eq!(sum("patch-gauge heat max"), (300.0 + rank as f64) * steps);
        }
    }
}

#[test]
fn vtk_reads_the_patches_in_their_places_with_their_metrics() {
    let sandbox = Sandbox::new(Mpi::Open);
    record_paced(&sandbox, &[("out", 2, "6 20 10 100")]);
    let grid = read_back(&sandbox, "vtk", "out --format vtk --steps 2..5", "out.vtu");
    let report = sandbox.report("out --steps 2..5");
    assert_eq!((&grid["time"], grid["cells"].as_array().unwrap().len()), (&json!(1.25), 2));
    for (cell, rank) in grid["cells"].as_array().unwrap().iter().zip([0.0, 1.0]) {
        assert_eq!(cell["bounds"], json!([rank, rank + 1.0, 0.0, 2.0, -1.0, 0.5]));
        assert_eq!([&cell["rank"], &cell["Volume"], &cell["heat [K]"]], [rank, 3.0, 300.0 + rank]);
        assert_eq!(cell["owner's bytes sent [bytes]"], 100.0);
        assert_near(&cell[format!("owner's {RESIDUAL}")], (0.5 + 1.0 / 3.0 + 0.25 + 0.2) / 4.0, 1e-9);
        let flux = figure_at(&report["per_rank"][rank as usize], "/tasks/solve~1flux/time_s");
        assert_near(&cell["task solve/flux [ns]"], flux * 1e9 / 4.0, 1e-5);
    }
    let flat =
        read_back(&sandbox, "vtk", "$SOURCE/tests/fixtures/recordings/v3-hooks --format vtk", "flat.vtu");
    assert!(flat["cells"].as_array().unwrap().iter().all(|cell| cell["Area"].as_f64() > Some(0.0)), "{flat}");
}
