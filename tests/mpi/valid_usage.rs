//! Valid but unusual uses of MPI and of the system, which rankscope must neither disturb nor miscount. Most
//! jobs are the cases of `programs/valid_usage.c`.

use rankscope_tests::{LINK, Sandbox, per_rank};

on_both_mpis!(
    unusual_programs_work_under_rankscope_run,
    unusual_programs_work_with_hooks_alone,
    hooks_work_in_a_library_of_the_program
);

fn unusual_programs_work_under_rankscope_run(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    sandbox.compile("valid_usage.c", &format!("-pthread {LINK}"));
    let headless =
        "mpirun -n 2 rankscope run --display headless --snapshot-size 640x360 -o out ./valid_usage";
    sandbox.run(&format!("{headless} reaps_all_children")).clean();
    sandbox.run(&format!("{headless} numbers_steps_sparsely")).clean();
    assert_eq!(
        sandbox.list("out/snapshots"),
        [
            "001-final.html",
            "001-final.png",
            "002-final.html",
            "002-final.png",
            "002-step-1500100-here.png",
            "latest.png"
        ]
    );

    sandbox.record(2, "./valid_usage hooks_in_a_callback").clean();
    assert!(
        per_rank(&sandbox.report("out"), "/tasks/op/calls")
            .iter()
            .filter_map(|calls| calls.as_u64())
            .sum::<u64>()
            >= 10
    );

    sandbox.record(2, "./valid_usage keeps_a_listener").clean();
    assert!(sandbox.report("out")["per_rank"][0]["compute_s"].as_f64() >= Some(0.3));
}

fn unusual_programs_work_with_hooks_alone(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    sandbox.compile("valid_usage.c", &format!("-pthread {LINK}"));
    sandbox.run("RANKSCOPE_DISPLAY=none mpirun -n 2 ./valid_usage dismisses_workers_in_finalize").clean();
    assert_eq!(sandbox.matrix("rankscope-out", "p2p"), [((0, 1), (1, 0))].into());
    sandbox.run("RANKSCOPE_DISPLAY=none mpirun -n 2 ./valid_usage pauses_before_init").clean();
    assert_eq!(per_rank(&sandbox.report("rankscope-out"), "/mpi/MPI_Barrier/calls"), [1, 1]);
}

/// The program links MPI itself, so MPI comes before rankscope's wrappers in the order of symbol lookup.
fn hooks_work_in_a_library_of_the_program(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    let main = "int solve(int, char **); int main(int count, char **words) { return solve(count, words); }";
    std::fs::write(sandbox.path("main.c"), main).unwrap();
    sandbox
        .run(&format!(
            "mpicc -shared -fPIC -Dmain=solve $SOURCE/tests/fixtures/programs/hooks.c -o libsolve.so {LINK}"
        ))
        .ok();
    sandbox.run("mpicc main.c -Wl,--no-as-needed ./libsolve.so -o main").ok();
    sandbox.run("RANKSCOPE_DISPLAY=none mpirun -n 2 ./main every_hook").clean();
    assert_eq!(per_rank(&sandbox.report("out"), "/mpi/MPI_Barrier/calls"), [4, 4]);
}
