//! The lines that rankscope prints at the end of a job, also when its folder was renamed or deleted, and the
//! accounting of the renderer's CPU time.

use rankscope_tests::{Finished, LINK, Mpi, Picture, Running, Sandbox, per_rank, wait_for};

const HEADLESS: &str = "rankscope run --display headless --snapshot-size 640x360";
const PROGRAM: &str = "$BUILT/front --steps 50";

/// Returns the rest of the line of rankscope's that begins with `start`.
fn line_after<'a>(job: &'a Finished, start: &str) -> Option<&'a str> {
    job.stderr.lines().find_map(|line| line.strip_prefix("rankscope: ")?.strip_prefix(start))
}

/// Pastes the job's command into a shell that is in another folder, and returns the report.
#[track_caller]
fn pasted_report(sandbox: &Sandbox, job: &Finished) -> String {
    let command = line_after(job, "to read it: ").unwrap_or_else(|| panic!("{}", job.stderr));
    sandbox.run(&format!("cd /; {command}")).clean().stdout
}

#[test]
fn a_job_prints_its_folder_its_headline_and_the_command_to_read_it() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job = sandbox.run(&format!("mpirun -n 3 {HEADLESS} -o out -- {PROGRAM}")).clean();
    let folder = sandbox.path("out").canonicalize().unwrap();
    let folder = folder.to_str().unwrap();
    assert!(!job.stdout.contains("rankscope"), "{}", job.stdout);
    assert_eq!(job.stderr.lines().count(), 4, "{}", job.stderr);
    assert_eq!(line_after(&job, "the recording is in "), Some(folder));
    assert_eq!(line_after(&job, "to read it: rankscope report "), Some(folder));
    let (headline, report) = (line_after(&job, "headline: ").unwrap(), pasted_report(&sandbox, &job));
    let verdict = report.lines().skip_while(|line| !line.is_empty()).nth(1).unwrap();
    assert_eq!(verdict.trim_start_matches("1. "), headline, "{report}");

    // This launch has no renderer, is the folder's second, and has no `rankscope` on its PATH.
    let launch = "PATH=/usr/bin:/bin mpirun -n 2 $STAGE/bin/rankscope run --display none -o out";
    let job = sandbox.run(&format!("{launch} -- {PROGRAM}")).clean();
    assert_eq!(line_after(&job, "headline: "), None);
    assert!(line_after(&job, "to read it: ").unwrap().contains("/bin/rankscope"), "{}", job.stderr);
    sandbox.record(1, PROGRAM).clean();
    assert!(pasted_report(&sandbox, &job).starts_with("front: 2 ranks"));
}

#[test]
fn the_command_can_be_pasted_whatever_the_folder_is_called() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    for name in [r#""it's a \$(folder) é*""#, r"$'two\nlines, it\'s \\ \e[2J'"] {
        let job =
            sandbox.run(&format!("mpirun -n 1 rankscope run --display none -o {name} -- {PROGRAM}")).clean();
        assert!(pasted_report(&sandbox, &job).starts_with("front: 1 rank"));
    }
}

#[test]
fn quiet_silences_all_but_warnings() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    assert_eq!(sandbox.run(&format!("mpirun -n 2 {HEADLESS} --quiet=1 -o out -- {PROGRAM}")).ok().stderr, "");
    assert_eq!(sandbox.report("out")["complete"], true);
    let line = format!("RANKSCOPE_QUIET=yes mpirun -n 2 rankscope run --display window -- {PROGRAM}");
    assert_eq!(sandbox.run(&line).ok().printed_once("warning: no window").stderr.lines().count(), 1);
}

/// Starts a job that saves an image every 20 steps, and runs until a file named `end` appears.
fn start_saving_images(sandbox: &Sandbox) -> Running {
    sandbox.compile("failures.c", LINK);
    let job =
        sandbox.start(&format!("mpirun -n 2 {HEADLESS} --snapshot-steps 20 -o out -- ./failures goes_on"));
    wait_for("an image", || sandbox.path("out/snapshots/latest.png").exists().then_some(()));
    job
}

#[test]
fn a_folder_that_is_renamed_mid_run_gets_all_results_and_the_old_name_does_not_come_back() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job = start_saving_images(&sandbox);
    sandbox.run("mv out kept").ok();
    let images = sandbox.list("kept/snapshots").len();
    wait_for("more images", || (sandbox.list("kept/snapshots").len() > images + 2).then_some(()));
    // Another job may take the old name.
    sandbox.run("test ! -e out; mv kept moved; mkdir out; touch out/segment-001.rankscope end").ok();
    let job = job.finish().clean();
    assert_eq!(sandbox.list("out"), ["segment-001.rankscope"]);
    assert!(!sandbox.path("kept").exists());
    assert!(Picture::open(sandbox.path("moved/snapshots/001-final.png")).has_three_filled_panes());
    assert_eq!(per_rank(&sandbox.report("moved"), "/steps"), [job.stdout.lines().count(); 2]);
    assert!(pasted_report(&sandbox, &job).lines().next().unwrap().ends_with(", complete"));
}

#[test]
fn a_recording_that_is_deleted_mid_run_costs_one_warning_and_is_not_made_again() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job = start_saving_images(&sandbox);
    // The recording goes first, since an image that is being saved could make `rm -r` fail.
    sandbox.run("rm out/segment-001.rankscope").ok();
    let steps = job.stdout().lines().count();
    wait_for("more steps", || (job.stdout().lines().count() > steps + 100).then_some(()));
    sandbox.run("rm -r out; touch end").ok();
    let job = job.finish().ok().printed_once("was deleted");
    assert_eq!(line_after(&job, "to read it: "), None);
    assert!(!sandbox.path("out").exists());
}

/// `offline/command/findings.rs` tests the finding that such a recording gives.
#[test]
fn the_cpu_time_of_the_renderer_counts_as_overhead() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    // Large images, asked for faster than they can be drawn, keep the renderer busy throughout.
    let ranks = std::thread::available_parallelism().unwrap();
    let run =
        "rankscope run --display headless --graphics cpu --snapshot-seconds 0.1 --snapshot-size 3840x2160";
    let program = "lmp -log none -in in.timed";
    sandbox.run("sed 's/^run.*/timer timeout 2\\nrun 100000000/' /usr/share/lammps/examples/melt/in.melt > in.timed").ok();
    sandbox.run(&format!("OMPI_MCA_mpi_yield_when_idle=0 mpirun -n {ranks} {run} -o out -- {program}")).ok();

    let report = sandbox.report("out");
    let number = |value: &serde_json::Value| value.as_f64().unwrap();
    let sum = |field| per_rank(&report, field).iter().map(number).sum::<f64>();
    let [share, renderer_s, writer_s] =
        ["share", "renderer_cpu_s", "writer_cpu_s"].map(|name| number(&report["overhead"][name]));
    assert!(renderer_s > writer_s && writer_s > 0.0, "{}", report["overhead"]);
    let expected = (sum("/overhead_s") + renderer_s + writer_s) / (sum("/compute_s") + sum("/mpi_s"));
    assert!((share - expected).abs() < 1e-6, "{share} {expected}");
    let text = sandbox.run("rankscope report out").clean().stdout;
    assert!(text.contains("of CPU time for the renderer"), "{text}");
}
