//! A job of 256 real ranks, which takes several GB of memory.

use rankscope_tests::scenarios::assert_ring_on_eight_nodes_is_counted;

#[test]
fn a_ring_of_256_ranks_is_counted_exactly() {
    assert_ring_on_eight_nodes_is_counted(256);
}
