//! Pins what the command prints for stored recordings, as `insta` snapshots in `snapshots/`.
//!
//! After an intended change, run the tests with `INSTA_UPDATE=always`, and read the changes with `git diff`.

use rankscope_tests::Sandbox;

/// Runs `rankscope` among the stored recordings, and compares its standard output with the snapshot `name`.
fn assert_snapshot(name: &str, arguments: &str) {
    let line = format!("cd $SOURCE/tests/fixtures/recordings && rankscope {arguments}");
    let output = Sandbox::offline().run(&line).ok().stdout;
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, output);
    });
}

/// Makes a test for each snapshot's name and the command's arguments.
macro_rules! snapshots {
    ($($name:ident: $arguments:literal,)+) => {
        $(#[test]
        fn $name() {
            assert_snapshot(stringify!($name), $arguments);
        })+
    };
}

snapshots! {
    deadlock: "report v3-deadlock",
    heat: "report v3-heat",
    hooks: "report v3-hooks",
    hooks_in_a_range_of_steps: "report v3-hooks --steps 1003..1008",
    lammps: "report v3-lammps",
    restarts_joined: "report v3-restarts --segments all",
    sampled: "report v4-sampled",
    steering: "report v3-steering",
    threads: "report v3-threads",
    chain: "report planted/chain",
    chain_as_json: "report planted/chain --json",
    clean_chain: "report planted/chain-clean",
    collectives_by_hand: "report planted/by-hand",
    imbalance_between_nodes: "report planted/loops-on-two-nodes",
    jitter: "report planted/jitter",
    leak: "report planted/leak",
    moving_imbalance: "report planted/moving",
    oversubscribed: "report planted/spin-oversubscribed",
    patches_to_move: "report planted/patches",
    pipeline: "report planted/pipeline",
    shared_core: "report planted/spin-on-one-core",
    slow_core: "report planted/slow",
    core_shared_with_another_process: "report planted/spin-beside-another-process",
    spikes: "report planted/spikes",
    tiny_messages: "report planted/tiny",
    two_runs_compared: "compare planted/chain-clean planted/chain",
    two_runs_compared_as_json: "compare planted/chain-clean planted/chain --json",
    many_runs_compared: "compare planted/loops-2-block-full planted/loops-2-block-triangular planted/loops-4-block-full planted/loops-4-cyclic-indirect",
}
