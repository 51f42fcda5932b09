//! `rankscope report -o`, and the contents and the size of the page. `system/page.rs` opens pages in a browser.

use rankscope_tests::{Sandbox, Synthetic};

fn with_run(grid: [u32; 3], patches: u32) -> Sandbox {
    let sandbox = Sandbox::offline();
    Synthetic { grid, ranks_per_node: 8, patches: [patches; 2], frames: 8, steps_per_frame: 1 }
        .write(&sandbox.path("out"));
    sandbox
}

fn page(sandbox: &Sandbox, command: &str) -> String {
    sandbox.run(&format!("rankscope {command} -o PAGE.HTML")).ok();
    std::fs::read_to_string(sandbox.path("PAGE.HTML")).unwrap()
}

#[test]
fn the_files_extension_chooses_the_format_and_a_refusal_leaves_the_file_alone() {
    let sandbox = with_run([2, 2, 1], 1);
    sandbox.run("rankscope report out -o a.txt; rankscope report out | cmp - a.txt").clean();
    sandbox
        .run("rankscope report out -o a.json; rankscope report out --json | cmp - a.json; echo old > a.html")
        .clean();
    for (flags, cause) in [
        ("-o a.pdf", ".html or .txt or .json"),
        ("-o a.html --json", "must end in .json"),
        ("--colour-by mpi", "need a page"),
        ("-o a.html --colour-by nothing", "no metric 'nothing'"),
        ("-o a.html --steps 50..60", "no such step"),
        ("-o missing/a.html", "missing/a.html"),
    ] {
        assert_eq!(sandbox.run(&format!("rankscope report out {flags}")).printed_once(cause).code, 2);
    }
    sandbox.run("grep -qx old a.html").ok();
}

#[test]
fn a_small_job_has_its_findings_its_panes_and_several_metrics_in_2_mb() {
    for (grid, patches) in [
        ([1, 1, 1], 1),
        ([2, 2, 1], 16),
        ([2, 2, 1], 27),
        ([2, 2, 1], 100),
        ([4, 4, 4], 7),
        ([16, 16, 1], 20),
    ] {
        let sandbox = with_run(grid, patches);
        let page = page(&sandbox, "report out");
        assert!(page.len() <= 2_000_000, "{grid:?}, {patches}: {}", page.len());
        for finding in sandbox.report("out")["findings"].as_array().unwrap() {
            assert!(page.contains(finding["message"].as_str().unwrap()), "{finding}");
        }
        let metrics = page.matches("type=\"radio\"").count();
        assert!(metrics >= 2, "{grid:?}");
        for pane in ["Machine", "Application", "Communication", "Steps"] {
            assert_eq!(page.matches(&format!("aria-label=\"{pane}\"")).count(), metrics, "{grid:?} {pane}");
        }
    }
}

#[test]
fn each_metric_has_the_pictures_that_it_has_as_the_first() {
    let sandbox = with_run([4, 2, 1], 2);
    let (usual, by_mpi) = (page(&sandbox, "report out"), page(&sandbox, "report out --colour-by mpi"));
    let panes = |page: &str| {
        page.split_once("MPI time</label>").unwrap().1.split_once("</div>").unwrap().0.to_owned()
    };
    assert!(panes(&usual) == panes(&by_mpi) && panes(&usual).contains("MPI time per rank"));
}

#[test]
fn a_comparison_has_its_headline_its_verdict_and_its_pictures() {
    let sandbox = with_run([2, 2, 1], 1);
    let text = sandbox.run("cp -r out again; rankscope compare out again").ok().stdout;
    let page = page(&sandbox, "compare out again --fail-above 5");
    for words in [text.lines().next().unwrap(), "<li>pass ", "again minus out", "aria-label=\"Machine\""] {
        assert!(page.contains(words), "{words}");
    }
    assert!(self::page(&sandbox, "compare out again out").contains("aria-label=\"Ranking\""));
}

#[test]
fn a_page_says_which_launch_it_shows_and_what_is_missing() {
    let sandbox = with_run([2, 2, 1], 1);
    sandbox.run("cp -r out whole; head -c -20 out/segment-001.rankscope > out/segment-002.rankscope").ok();
    let run = page(&sandbox, "report out");
    assert!(run.contains("This is launch 2 of the folder") && run.contains("incomplete"));
    let warning = sandbox.run("rankscope compare whole out").ok().messages()[0].replace("warning: ", "");
    assert!(page(&sandbox, "compare whole out").contains(&warning), "{warning}");
}
