//! The sampler of call stacks. Most jobs are cases of `programs/sampled.c`, whose functions take known amounts of CPU
//! time. Samples follow the CPU clock, so their number does not depend on the machine's load.

use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_model::symbols::Symbol;
use rankscope_tests::scenarios::assert_python_is_sampled;
use rankscope_tests::{LINK, Mpi, Picture, Sandbox, WARNINGS, line_of, per_rank, sampled_function, wait_for};
use serde_json::{Value, json};

const OPTIMISED: &str = "-O2 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-ipa-icf -pthread";

on_both_mpis!(
    the_function_in_which_a_rank_differs_is_named_with_its_line_and_its_callers,
    python_has_its_own_functions_and_lines
);

fn build(sandbox: &Sandbox, flags: &str) {
    sandbox.compile("sampled.c", &format!("{OPTIMISED} {flags} {LINK}"));
}

fn built(flags: &str) -> Sandbox {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    build(&sandbox, flags);
    sandbox
}

fn build_plugin(sandbox: &Sandbox, name: &str) {
    let source = "$SOURCE/tests/fixtures/programs/sampled_plugin.c";
    sandbox.run(&format!("cc {WARNINGS} -O2 -shared -fPIC -DNAME=in_{name} {source} -o {name}.so")).ok();
}

#[track_caller]
fn assert_time(report: &Value, function: &str, field: &str, seconds: Range<f64>) {
    let function = sampled_function(report, function);
    assert!(seconds.contains(&function[field].as_f64().unwrap()), "{function:#}");
}

/// Returns the milliseconds of each stack that `export` gives with these arguments.
fn folded(sandbox: &Sandbox, arguments: &str) -> BTreeMap<String, u64> {
    let text = sandbox.run(&format!("rankscope export --format folded {arguments}")).clean().stdout;
    let stacks = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    stacks.map(|(stack, ms)| (stack.into(), ms.parse().unwrap())).collect()
}

fn assert_uneven_is_explained(sandbox: &Sandbox) {
    let report = sandbox.report("out");
    let finding =
        report["findings"].as_array().unwrap().iter().find(|it| it["kind"] == "load-imbalance").unwrap();
    assert_eq!((&finding["ranks"], &finding["function"]), (&json!([1]), &json!("chemistry")), "{finding:#}");
    assert!(finding["message"].as_str().unwrap().contains("the mean, in chemistry;"));
    assert_time(&report, "chemistry", "self_s", 0.65..0.95);
    assert_time(&report, "react", "self_s", 0.0..0.05);
    assert_time(&report, "react", "total_s", 0.65..0.95);
    assert_time(&report, "diffuse", "self_s", 0.65..0.95);
    assert_eq!(sampled_function(&report, "chemistry")["line"], line_of("sampled.c", "the costly line"));
    assert_eq!(report["call_sites"][0]["callers"], json!(["exchange", "uneven", "main"]));
}

fn the_function_in_which_a_rank_differs_is_named_with_its_line_and_its_callers(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    build(sandbox, "-g");
    sandbox.record(2, "./sampled uneven").clean();
    std::fs::remove_file(sandbox.path("sampled")).unwrap();
    assert_uneven_is_explained(sandbox);
    let stacks = folded(sandbox, "out");
    assert!(
        stacks["main;uneven;react;chemistry"] > 600 && stacks["main;uneven;exchange;MPI_Barrier"] > 500,
        "{stacks:#?}"
    );

    // The first cell of the heat map, and of the Machine pane, is rank 0's, which has no chemistry.
    sandbox.run("rankscope snapshot out -o out.png --colour-by react --application ranks").clean();
    assert!(Picture::open(sandbox.path("out.png")).commonest_shades(Picture::MACHINE)[0] < 0.01);
    sandbox
        .run("for view in functions flame; do rankscope snapshot out -o $view.png --application $view; done")
        .clean();
    let [functions, flame] = ["functions.png", "flame.png"].map(|name| Picture::open(sandbox.path(name)));
    assert!(functions.has_three_filled_panes() && flame.difference(&functions, 8) > 0.05);
}

#[test]
fn names_come_from_compressed_or_separate_debug_information_and_never_from_the_nearest_symbol() {
    let sandbox = built("-g -gz");
    let split =
        "objcopy --only-keep-debug sampled names; strip sampled; objcopy --add-gnu-debuglink=names sampled";
    for change in [":", split] {
        sandbox.run(change).ok();
        sandbox.record(2, "./sampled uneven").clean();
        assert_uneven_is_explained(&sandbox);
    }
    build(&sandbox, "-Wl,--export-dynamic-symbol=react");
    sandbox.run("strip sampled").ok();
    sandbox.record(2, "./sampled uneven").clean();
    let report = sandbox.report("out");
    assert_time(&report, "react", "self_s", 0.65..0.95);
    assert_time(&report, "[sampled]", "self_s", 0.65..0.95);
}

#[test]
fn a_sample_has_its_step_and_its_task() {
    let sandbox = built("");
    sandbox.record(1, "./sampled phases").clean();
    let has = |steps: &str, function: &str| {
        folded(&sandbox, &format!("out --steps {steps}")).contains_key(&format!("main;phases;{function}"))
    };
    assert_eq!([has("2..10", "diffuse"), has("2..10", "react")], [true, false]);
    assert_eq!([has("11..20", "diffuse"), has("11..20", "react")], [false, true]);
    let run = sandbox.load("out");
    let rows = run.ranks[&0]
        .total
        .stacks
        .iter()
        .map(|(key, _)| [key.stack, key.task].map(|id| run.symbols.name(id)));
    let rows = std::collections::BTreeSet::from_iter(rows);
    let task_of = |stack: &str| Vec::from_iter(rows.iter().filter(|row| row[0] == stack).map(|row| &*row[1]));
    assert_eq!(
        ["main;phases", "main;phases;diffuse", "main;phases;react"].map(task_of),
        [[""], ["first"], ["second"]]
    );
}

#[test]
fn threads_are_followed_and_their_work_keeps_a_waiting_rank_from_being_idle() {
    let sandbox = built("");
    sandbox.record(1, "./sampled threads").clean();
    let report = sandbox.report("out");
    // A thread is found within a tenth of a second, and loses its ring's last samples to no other.
    assert_time(&report, "worker", "self_s", 1.0..1.7);
    assert!(per_rank(&report, "/idle_s")[0].as_f64().unwrap() < 0.3, "{:#}", report["per_rank"]);
}

#[test]
fn libraries_that_come_and_go_keep_their_own_samples() {
    let sandbox = built("");
    ["first", "second"].into_iter().for_each(|name| build_plugin(&sandbox, name));
    sandbox.record(1, "./sampled plugins").clean();
    let report = sandbox.report("out");
    ["in_first", "in_second"].into_iter().for_each(|name| assert_time(&report, name, "self_s", 0.3..0.63));
}

#[test]
fn a_cut_stack_is_marked_and_scalar_arithmetic_is_told_from_vector_arithmetic() {
    let sandbox = built("");
    sandbox.record(1, "./sampled large_frame+vectors").clean();
    assert!(folded(&sandbox, "out")["[cut stack];large_frame;diffuse"] > 300);
    let report = sandbox.report("out");
    assert_eq!(
        ["diffuse", "vectors"].map(|name| sampled_function(&report, name)["vector_share"].as_f64()),
        [Some(0.0), Some(1.0)]
    );
    let text = sandbox.run("rankscope report out").clean().stdout;
    assert!(text.contains("diffuse is scalar") && !text.contains("vectors is scalar"), "{text}");
}

#[test]
fn rare_stacks_fold_into_their_callers_and_lose_no_time() {
    let sandbox = built("");
    let options = "--display none -o out --sample-hertz 1000 --recording-megabytes 0.1";
    sandbox.run(&format!("mpirun -n 1 rankscope run {options} -- ./sampled many_stacks")).clean();
    let (run, report) = (sandbox.load("out"), sandbox.report("out"));
    assert!(run.symbols.all().iter().filter(|symbol| matches!(symbol, Symbol::Stack { .. })).count() <= 833);
    assert_time(&report, "diffuse", "self_s", 0.25..0.55);
    assert_time(&report, "[rare stacks]", "self_s", 0.5..1.1);
    assert_time(&report, "many_stacks", "total_s", 0.9..1.6);
}

#[test]
fn where_perf_is_forbidden_one_line_says_so_and_a_signal_can_sample() {
    let sandbox = built("-g");
    sandbox.compile("without_perf.c", "");
    let run = |flags: &str| {
        sandbox.run(&format!(
            "mpirun -n 2 ./without_perf rankscope run --display none -o out {flags} -- ./sampled uneven"
        ))
    };
    assert_eq!(run("").ok().printed_once("kernel.perf_event_paranoid").messages().len(), 1);
    assert_eq!(per_rank(&sandbox.report("out"), "/mpi/MPI_Barrier/calls"), [20, 20]);
    run("--sample-hertz 0").clean();
    assert_eq!(sandbox.report("out")["functions"], json!([]));
    assert_eq!(sandbox.run("rankscope export out --format folded").printed_once("no samples").code, 2);
    run("--sampler signal").clean();
    assert_uneven_is_explained(&sandbox);
}

#[test]
fn a_stalled_job_shows_the_merged_stacks_of_its_ranks() {
    let sandbox = built("");
    let _job =
        sandbox.start("mpirun -n 4 rankscope run --display none -o out --stall-seconds 1 -- ./sampled hangs");
    wait_for("the recording", || sandbox.path("out/segment-001.stalls").exists().then_some(()));
    let expected = [
        "Ranks 0-3: main hangs",
        "Ranks 0-1: exchange MPI_Barrier",
        "Rank 2: awaits_input [asleep]",
        "Rank 3: locks_twice",
    ];
    wait_for("the stacks", || {
        let text = sandbox.run("sleep 0.2; rankscope report out").stdout;
        let words = Vec::from_iter(text.split_whitespace()).join(" ");
        expected.iter().all(|branch| words.contains(branch)).then_some(())
    });
    assert_eq!(
        sandbox.report("out")["stalled"][0]["stack"],
        json!(["MPI_Barrier", "exchange", "hangs", "main"])
    );
}

fn python_has_its_own_functions_and_lines(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    assert_python_is_sampled(sandbox, "$PYTHON");
}

#[test]
fn an_unknown_python_gets_native_frames_and_one_warning() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let source =
        "char _PyRuntime, PyCode_Type; const char *Py_GetVersion(void) { return \"3.99.0 (main)\"; }";
    std::fs::write(sandbox.path("python.c"), source).unwrap();
    build(&sandbox, "-g python.c -rdynamic");
    assert_eq!(
        sandbox.record(2, "./sampled uneven").ok().printed_once("Python (3.99.0)").messages().len(),
        1
    );
    assert_uneven_is_explained(&sandbox);
}

#[test]
fn programs_that_signal_fork_start_threads_or_unload_libraries_are_not_disturbed() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("hard_to_sample.c", "-O2 -pthread");
    build_plugin(&sandbox, "plugin");
    let cases = "uses_sigprof+is_never_interrupted+forks+starts_threads+unloads+rewrites_a_library+cancels+keeps_errno";
    let job = sandbox.run(&format!(
        "mpirun -n 2 rankscope run --display none -o out --sample-hertz 1000 -- ./hard_to_sample {cases}"
    ));
    assert_eq!(job.clean().stdout, "undisturbed\n".repeat(2));
    assert_eq!(sandbox.report("out")["complete"], true);

    sandbox.record(1, "./hard_to_sample jumps_out_of_a_sleep").clean();
    assert!(per_rank(&sandbox.report("out"), "/idle_s")[0].as_f64().unwrap() < 0.5);
}
