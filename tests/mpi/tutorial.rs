//! Runs the shell blocks of `docs/tutorial.md` as they stand, and checks what the page says about their results.
//!
//! The tutorial records a LAMMPS slab on two ranks into `before`, balances it into `after`, compares the two, and
//! reads a range of steps. No assertion depends on the speed of the machine.

use rankscope_tests::{Mpi, Picture, Sandbox, per_rank, source};

/// Returns the contents of each fenced `sh` block of a Markdown page, in order.
fn shell_blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("\n```sh\n").skip(1).map(|rest| rest.split_once("\n```\n").expect("an unclosed block").0)
}

/// Returns the greatest number of atoms on a rank divided by the least, as a LAMMPS log gives them.
fn atom_ratio(log: &str) -> f64 {
    let line = log.lines().find(|line| line.starts_with("Nlocal:")).expect("no atom counts in the log");
    let numbers: Vec<f64> = line.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let [_mean, greatest, least] = numbers[..] else { panic!("unexpected atom counts: {line}") };
    greatest / least
}

#[test]
fn the_tutorials_commands_find_and_fix_the_imbalance() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let page = std::fs::read_to_string(source("docs/tutorial.md")).unwrap();
    let mut printed = String::new();
    for block in shell_blocks(&page) {
        printed += &sandbox.run(block).ok().stdout;
    }

    // Balancing has moved both subdomains, so they show the change of their ranks.
    sandbox.run("rankscope compare before after -o change.html; grep -q \"the owner's\" change.html").ok();

    // The page quotes these parts of the output, which have no measured figure in them.
    for quote in [
        "lmp: 2 ranks on 1 node, whole run, complete",
        "at MPI_Send in LAMMPS_NS::CommBrick::reverse_comm",
        "Nlocal:        6768.00 ave",
        "Mean rank, per step",
        "lmp: 2 ranks on 1 node, steps ",
    ] {
        assert!(page.contains(quote), "the page no longer has {quote:?}");
        assert!(printed.contains(quote), "{quote:?} is not in:\n{printed}");
    }
    assert!(Picture::open(sandbox.path("before.png")).has_three_filled_panes());

    // Rank 0 has over nine times as many atoms as rank 1, so the finding has a wide margin.
    let log = |name| std::fs::read_to_string(sandbox.path(name)).unwrap();
    assert!(atom_ratio(&log("before.log")) > 8.0);
    let before = sandbox.report("before");
    let findings = before["findings"].as_array().unwrap();
    let imbalance = findings.iter().find(|finding| finding["kind"] == "load-imbalance");
    let named = imbalance.map(|finding| [&finding["ranks"], &finding["function"]]);
    assert_eq!(named, Some([&[0].into(), &"LAMMPS_NS::PairLJCut::compute".into()]), "{findings:#?}");

    // The effect of `balance` is checked on the atoms, because the times depend on the machine's load.
    assert!(atom_ratio(&log("after.log")) < 1.1);
    assert_eq!(sandbox.report("after")["complete"], true);
    assert_eq!(per_rank(&before, "/steps"), [500, 500]);
}
