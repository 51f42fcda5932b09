//! Runs the test programs under valgrind's memcheck, and looks for errors in rankscope's libraries.

use std::time::Duration;

use rankscope_tests::{LINK, Mpi, Running, Sandbox};

const LIBRARY: &str = "librankscope";
/// `rankscope run` replaces itself with the program, and valgrind is to start only there. The recorder's
/// temporary stack of 1 MiB may lie beside a thread's own, and with the default `--max-stackframe` valgrind would
/// take the switch to it for a return from a large frame.
const MEMCHECK: &str = "rankscope run --mpi openmpi --display none -o out -- valgrind --xml=yes --xml-file=logs/%p \
     --num-callers=30 --leak-check=full --show-leak-kinds=definite --fair-sched=yes --read-inline-info=no \
     --max-stackframe=500000";

/// The ranks and the command of each job. Starting MPI takes most of the time, so a job runs many cases,
/// which must be in the order of its program's `main`.
const JOBS: [(u32, &str); 9] = [
    (4, "counting reused_handles+intercommunicator+ignored_arguments+any_source"),
    (
        2,
        "counting freed_while_pending+proc_null+shared_request_handle+persistent+failed_and_cancelled+pcontrol",
    ),
    (2, "counting threads"),
    (3, "call_families collectives"),
    (2, "call_families send_modes+receive_forms+exchanges+one_sided+files"),
    (2, "hooks every_hook+crossed_tasks+null_names+huge_name+not_utf8+deep_tasks+bad_patch+never_finalized"),
    (2, "steered uneven"),
    (3, "ring"),
    (1, "every_hook"),
];

/// Returns whether an error in memcheck's XML is rankscope's. MPI itself leaks and sends unset bytes, also
/// inside rankscope's wrappers. So an error counts if rankscope's code made the access or the allocation, or
/// if it is an invalid access with that code anywhere in its stacks.
fn is_ours(error: &str) -> bool {
    let mut objects = error.split("<obj>").skip(1).filter_map(|rest| rest.split('<').next());
    let culprit = objects.find(|object| !object.contains("vgpreload") && !object.contains("/libc."));
    culprit.is_some_and(|object| object.contains(LIBRARY))
        || (error.contains("<kind>Invalid") && error.contains(LIBRARY))
}

fn start(sandbox: &Sandbox, ranks: u32, program: &str) -> Running {
    sandbox.start(&format!("rm -rf logs out; mkdir logs; mpirun -n {ranks} {MEMCHECK} ./{program}"))
}

/// Waits for a job, which must leave a complete recording, and returns rankscope's errors in it.
fn errors(sandbox: &Sandbox, job: Running) -> Vec<String> {
    job.finish_within(Duration::from_secs(600)).ok();
    assert_eq!(sandbox.report("out")["complete"], true);
    let read = |name: String| std::fs::read_to_string(sandbox.path("logs").join(name)).unwrap();
    let logs: String = sandbox.list("logs").into_iter().map(read).collect();
    let errors = logs.split("<error>").skip(1).filter_map(|rest| rest.split("</error>").next());
    errors.filter(|error| is_ours(error)).map(String::from).collect()
}

#[test]
fn finds_a_planted_error_and_no_other() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    for program in ["counting.c", "call_families.c", "hooks.c", "steered.c", "failures.c"] {
        sandbox.compile(program, &format!("-pthread {LINK}"));
    }
    sandbox.compile_fortran("ring.F90", "-DBINDING=8");
    sandbox.compile_fortran("every_hook.f90", LINK);
    let planted = errors(&sandbox, start(&sandbox, 1, "failures passes_freed_patches"));
    assert!(planted.iter().any(|error| error.contains("InvalidRead")));

    for (ranks, program) in JOBS {
        println!("{program}");
        let errors = errors(&sandbox, start(&sandbox, ranks, program));
        assert!(errors.is_empty(), "{program}: {}", errors.concat());
    }
}
