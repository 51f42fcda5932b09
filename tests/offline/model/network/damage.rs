//! Tests that a topology file with random edits gives a valid forest or an error message, within bounded memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::HashSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use rankscope_model::network::Network;
use rankscope_topology::SlurmAddress;

use crate::model::network::conf::TREE;
use crate::model::network::other_files::{CABLES, YAML};
use crate::model::network::{leaves, read, read_files};

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

/// Adds the size of each allocation to the calling thread's `ALLOCATED`.
struct CountingAllocator;

// SAFETY: both methods pass their arguments unchanged to `System`, and the counter does not allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: `layout` has a non-zero size, as `GlobalAlloc::alloc` requires.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: `memory` came from `System.alloc` with this `layout`, because `alloc` uses no other source.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// The fragments that an edit inserts, separated by `|`.
const PIECES: &str = "[|]|-|,|\"|'|\\|#|=|:| |\n|\r|é|{|}|&a |*a|- |99999999999|[0-9999]|s0|top|S-01|\nInclude t\n|\nSwitch 1 ";

fn edited() -> impl Strategy<Value = Vec<u8>> {
    let piece = select(PIECES.split('|').map(|piece| piece.as_bytes().to_vec()).collect::<Vec<_>>());
    let edit = (any::<Index>(), 0..4_usize, prop_oneof![4 => piece, 1 => vec(any::<u8>(), 0..3)]);
    (select(vec![TREE, YAML, CABLES]), vec(edit, 1..5)).prop_map(|(sample, edits)| {
        let mut bytes = sample.as_bytes().to_vec();
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), inserted);
        }
        bytes
    })
}

/// Asserts that parents precede their children and that no host appears twice. Returns the number of hosts.
fn assert_is_forest(network: &Network) -> usize {
    let mut hosts = HashSet::new();
    for (index, switch) in (0..).zip(&network.switches) {
        assert!(switch.parent.is_none_or(|parent| parent < index));
        assert!(switch.hosts.iter().all(|host| hosts.insert(host)));
    }
    hosts.len()
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_edited_file_gives_a_forest_or_an_error_that_names_it(bytes in edited()) {
        ALLOCATED.set(0);
        match read_files(&[("t", &bytes)]) {
            Ok(network) => prop_assert!(assert_is_forest(&network) > 0),
            Err(error) => prop_assert!(error.starts_with("t: "), "{}", error),
        }
        prop_assert!(ALLOCATED.get() < 64 << 20, "{} bytes", ALLOCATED.get());
    }

    #[test]
    fn any_wiring_without_a_cycle_keeps_every_host(children in vec(vec(any::<Index>(), 0..4), 1..16)) {
        let lines = children.iter().enumerate().map(|(at, below)| match below.is_empty() || at == 0 {
            true => format!("SwitchName=s{at} Nodes=n{at}\n"),
            false => {
                let names: Vec<_> = below.iter().map(|child| format!("s{}", child.index(at))).collect();
                format!("SwitchName=s{at} Switches={}\n", names.join(","))
            }
        });
        let text: String = lines.collect();
        let network = read(&text).unwrap();
        prop_assert_eq!(assert_is_forest(&network), text.matches("Nodes=").count());
        prop_assert_eq!(leaves(network).len(), text.matches("Nodes=").count());
    }

    #[test]
    fn the_end_of_any_address_is_the_node_name(dots in vec(select(vec![".", "a", "1", ":", "é"]), 1..12), levels in 0..5_usize) {
        let (address, pattern) = (dots.concat(), "switch.".repeat(levels) + "node");
        let variable = |name: &str| match name {
            "SLURM_TOPOLOGY_ADDR" => Some(address.clone()),
            "SLURM_TOPOLOGY_ADDR_PATTERN" => Some(pattern.clone()),
            _ => None,
        };
        let SlurmAddress { switches, node } = SlurmAddress::from_variables("a", variable).unwrap();
        prop_assert!(address.ends_with(&node) && switches.len() <= levels);
    }
}
