//! The HTML pages in a real browser that has no network. `fixtures/consumers/browse.py` has the checks.

use rankscope_model::record::{Metadata, Record};
use rankscope_model::symbols::Symbol;
use rankscope_tests::scenarios::record_paced;
use rankscope_tests::{Mpi, Sandbox, Synthetic, write_recording};

#[track_caller]
fn browse(sandbox: &Sandbox, arguments: &str) {
    let script = "$SOURCE/tests/fixtures/consumers/browse.py";
    sandbox
        .run(&format!(
            "PYTHONPATH=$BUILT/../consumers unshare --map-root-user --net $PYTHON {script} {arguments}"
        ))
        .ok();
}

#[test]
fn the_pages_of_a_run_and_of_a_comparison_work_in_every_way_of_reading_them() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    record_paced(
        &sandbox,
        &[("out", 4, "10 60 5 100"), ("even", 4, "10 30 30 100"), ("quick", 4, "10 5 5 100")],
    );
    sandbox.run("rankscope report out -o run.html; rankscope compare even out -o compare.html").clean();
    for check in ["interaction", "keyboard", "without_scripts", "layout"] {
        browse(&sandbox, &format!("{check} run.html"));
    }
    browse(&sandbox, "layout compare.html");
    sandbox.run("rankscope compare even out quick -o three.html").ok();
    browse(&sandbox, "changes three.html");
}

#[test]
fn markup_in_names_stays_text() {
    const NAME: &str = "</title></svg></script><img src=x onerror=alert(1)>&amp;\"";
    let sandbox = Sandbox::new(Mpi::Open);
    let run =
        Synthetic { grid: [2, 2, 1], ranks_per_node: 2, patches: [1, 1], frames: 4, steps_per_frame: 1 };
    let renamed = run.records().flat_map(|mut record| {
        let mut more = None;
        match &mut record {
            Record::Launch(launch) => {
                launch.command = vec!["<!--<script>".into(), NAME.into()];
                more = Some(Record::Metadata(Metadata { rank: 0, key: NAME.into(), value: NAME.into() }));
            }
            Record::Placement(placement) => placement.host += NAME,
            Record::Batch(batch) => batch.new_symbols.iter_mut().for_each(|symbol| {
                if let Symbol::Task { name, .. } = symbol {
                    *name += NAME;
                }
            }),
            _ => {}
        }
        [record].into_iter().chain(more)
    });
    write_recording(&sandbox.path("out"), renamed);
    sandbox.run("rankscope report out -o run.html; cp -r out '<img>'; rankscope compare out '<img>' -o compare.html").ok();
    for page in ["run", "compare"] {
        browse(&sandbox, &format!("markup {page}.html '{NAME}'"));
    }
}

#[test]
fn the_page_of_100_000_ranks_has_at_most_10_mb() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let run = Synthetic {
        grid: [50, 50, 40],
        ranks_per_node: 128,
        patches: [1, 1],
        frames: 2,
        steps_per_frame: 10,
    };
    run.write(&sandbox.path("out"));
    sandbox.run("rankscope report out -o run.html").clean();
    assert!(std::fs::metadata(sandbox.path("run.html")).unwrap().len() <= 10_000_000);
    browse(&sandbox, "layout run.html");
}
