//! File I/O and sleep. Most jobs are cases of `programs/file_io.c`.

use std::collections::BTreeMap;

use rankscope_model::limits::FILES;
use rankscope_tests::{Mpi, Sandbox, per_rank};
use serde_json::{Value, json};

on_both_mpis!(bytes_are_counted_by_path_and_mpis_files_are_left_out);

fn built() -> Sandbox {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("file_io.c", "-O2 -fno-optimize-sibling-calls -pthread");
    sandbox
}

/// Returns the bytes read from and written to each file, by the last part of its path.
fn files(report: &Value) -> BTreeMap<&str, [u64; 2]> {
    let bytes = |file: &Value| ["read_bytes", "written_bytes"].map(|field| file[field].as_u64().unwrap());
    let files = report["files"].as_array().unwrap().iter();
    files.map(|file| (file["path"].as_str().unwrap().rsplit('/').next().unwrap(), bytes(file))).collect()
}

/// Returns the first finding that is not about other work on the machine.
fn headline(report: &Value) -> &Value {
    report["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] != "slow-core").unwrap()
}

fn seconds(report: &Value, field: &str) -> Vec<f64> {
    per_rank(report, field).iter().map(|value| value.as_f64().unwrap()).collect()
}

fn bytes_are_counted_by_path_and_mpis_files_are_left_out(sandbox: &Sandbox) {
    let expected = [("early", [0, 10]), ("fifo", [64, 64]), ("posix", [1030, 1237]), ("stdio", [100_004; 2])];
    for flags in ["-O0 -no-pie", "-O2 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64 -fno-plt"] {
        sandbox.run("rm -f posix fifo").ok();
        sandbox.compile("file_io.c", &format!("{flags} -pthread"));
        sandbox.record(1, "./file_io every_way").clean();
        let report = sandbox.report("out");
        assert_eq!(files(&report), expected.into());
        assert_eq!(per_rank(&report, "/mpi/MPI_File_write/bytes"), [4096]);
    }
    sandbox.run("rm posix fifo; mpirun -n 1 rankscope run --io 0 --display none -o out -- ./file_io every_way+polls").clean();
    let report = sandbox.report("out");
    assert_eq!(
        (&report["files"], seconds(&report, "/io_s"), seconds(&report, "/idle_s")),
        (&json!([]), vec![0.0], vec![0.0])
    );
}

#[test]
fn past_the_limit_numbered_files_share_an_entry_and_no_byte_is_lost() {
    let sandbox = built();
    sandbox.record(1, "./file_io many_files").clean();
    let report = sandbox.report("out");
    let files = files(&report);
    assert_eq!((files.len(), files.values().map(|bytes| bytes[1]).sum()), (FILES + 1, 1676));
    assert_eq!([files["plot.0"], files["plot.*"], files["[other files]"]], [[0, 1], [0, 744], [0, 421]]);
}

#[test]
fn a_rank_that_writes_checkpoints_gets_the_finding_io_with_its_file_and_its_function() {
    let sandbox = built();
    let _reader = sandbox
        .start("mkfifo checkpoint.bin; while :; do (sleep 0.05; cat > /dev/null) < checkpoint.bin; done");
    rankscope_tests::wait_for("the pipe", || sandbox.path("checkpoint.bin").exists().then_some(()));
    sandbox.record(2, "./file_io checkpoints").clean();
    let report = sandbox.report("out");
    let finding = headline(&report);
    assert_eq!(
        [&finding["kind"], &finding["ranks"], &finding["function"]],
        [&json!("io"), &json!([0]), &json!("write_checkpoint")],
        "{finding:#}"
    );
    assert!(finding["message"].as_str().unwrap().contains("writing checkpoint.bin, in write_checkpoint"));
    let io_s = seconds(&report, "/io_s");
    assert!(
        io_s[0] > 0.8 && io_s[1] == 0.0 && report["efficiency"]["parallel"].as_f64().unwrap() < 0.5,
        "{io_s:?}"
    );
}

#[test]
fn ranks_that_sleep_get_the_finding_idle() {
    let sandbox = built();
    sandbox.record(2, "./file_io polls").clean();
    let report = sandbox.report("out");
    let finding = headline(&report);
    assert_eq!([&finding["kind"], &finding["function"]], ["idle", "await_work"], "{finding:#}");
    assert!(seconds(&report, "/idle_s").iter().all(|&idle_s| idle_s > 0.85), "{:#}", report["per_rank"]);
}

#[test]
fn a_pool_of_python_workers_that_mostly_sleep_is_not_efficient() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.record(4, "$PYTHON -m mpi4py.futures $SOURCE/tests/fixtures/programs/farm.py").clean();
    let report = sandbox.report("out");
    assert!(
        (0.15..0.4).contains(&report["efficiency"]["parallel"].as_f64().unwrap()),
        "{:#}",
        report["efficiency"]
    );
}

#[test]
fn lammps_with_a_dump_in_every_step_has_the_dumps_function_in_its_headline() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let dump = "dump 1 all custom 1 atoms.txt id x y z vx vy vz fx fy fz";
    sandbox.run(&format!("sed '/^run/i {dump}' /usr/share/lammps/examples/melt/in.melt > in.dump")).ok();
    sandbox.record(2, "lmp -in in.dump").clean();
    let report = sandbox.report("out");
    let finding = headline(&report);
    assert_eq!(
        [&finding["kind"], &finding["function"]],
        ["io", "LAMMPS_NS::DumpCustom::convert_string"],
        "{finding:#}"
    );
    assert!(finding["message"].as_str().unwrap().contains("formatting atoms.txt"), "{finding:#}");
}

#[test]
fn a_rank_whose_threads_work_and_sleep_in_turn_is_idle_while_they_sleep() {
    let sandbox = built();
    sandbox.record(1, "./file_io works_and_sleeps").clean();
    let idle_s = seconds(&sandbox.report("out"), "/idle_s")[0];
    assert!(idle_s > 0.9, "{idle_s}");
}

#[test]
fn a_rank_that_waits_for_a_child_is_idle_only_if_the_child_is() {
    let sandbox = built();
    let idle_s = ["awaits_busy_child", "ignores_busy_children", "awaits_sleeping_child"].map(|case| {
        sandbox.record(1, &format!("./file_io {case}")).clean();
        seconds(&sandbox.report("out"), "/idle_s")[0]
    });
    assert!(idle_s[0] < 0.4 && idle_s[1] < 0.8 && idle_s[2] > 1.3, "{idle_s:?}");
}

/// The driver is a stand-in that sleeps.
#[test]
fn a_rank_that_uses_a_gpus_driver_is_not_called_idle() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let driver = "int usleep(unsigned); int cuCtxSynchronize(unsigned us) { return usleep(us); }";
    sandbox
        .run(&format!("echo '{driver}' | cc -shared -fPIC -x c - -Wl,-soname,libcuda.so.1 -o libcuda.so.1"))
        .ok();
    let idle_s = |compiler_flags: &str, flags: &str| {
        sandbox.compile(
            "file_io.c",
            &format!("{compiler_flags} -pthread -Wl,--no-as-needed,-rpath,$PWD libcuda.so.1"),
        );
        sandbox
            .run(&format!("mpirun -n 1 rankscope run {flags} --display none -o out -- ./file_io polls"))
            .clean();
        seconds(&sandbox.report("out"), "/idle_s")[0]
    };
    assert_eq!([idle_s("-Dusleep=cuCtxSynchronize", ""), idle_s("", "--sample-hertz 0")], [0.0; 2]);
    assert!(idle_s("", "") > 0.85);
}

#[test]
fn a_librarys_own_function_with_a_name_of_the_c_library_is_not_wrapped() {
    let sandbox = Sandbox::new(Mpi::Open);
    let select = "float select(float value)";
    std::fs::write(sandbox.path("own.c"), format!("{select} {{ return value + 1; }}")).unwrap();
    let body = "MPI_Init(0, 0); for (int at = 0; at < 10000000; at++) if (select(at) != at + 1) return 1; return MPI_Finalize();";
    std::fs::write(
        sandbox.path("main.c"),
        format!("#include <mpi.h>\n{select}; int main(void) {{ {body} }}"),
    )
    .unwrap();
    sandbox.run("cc -shared -fPIC own.c -o own.so; mpicc main.c $PWD/own.so -o main").ok();
    sandbox.record(1, "./main").clean();
    assert_eq!(seconds(&sandbox.report("out"), "/idle_s"), [0.0]);
}
