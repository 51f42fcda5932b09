//! x

use rankscope_tests::scenarios::a_ring_over_eight_nodes_is_counted_exactly;

#[test]
fn two_hundred_and_fifty_six_ranks() {
    a_ring_over_eight_nodes_is_counted_exactly(256);
}
