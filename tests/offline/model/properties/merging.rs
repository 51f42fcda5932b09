//! Property tests that merging measurements, in any order, loses no total.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use rankscope_model::communication::Members;
use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::table::{Merge, total};
use rankscope_model::timeline::Timeline;

use crate::model::properties::generate::{frame, frame_data};

proptest! {
    #![proptest_config(crate::model::properties::seeded())]

    #[test]
    fn any_order_and_grouping_gives_the_same_totals(
        parts in vec(frame_data(), 1..10),
        picks in vec(any::<(Index, Index)>(), 9),
    ) {
        let in_order: FrameData = total(&parts);
        prop_assert_eq!(in_order.elapsed_ns, parts.iter().map(|part| part.elapsed_ns).sum::<u64>());
        let bytes = |frame_data: &FrameData| frame_data.traffic.values().map(|stats| stats.bytes).sum::<u64>();
        prop_assert_eq!(bytes(&in_order), parts.iter().map(bytes).sum::<u64>());
        prop_assert_eq!(in_order.steps.worst.0, parts.iter().filter_map(|part| part.steps.worst.0).max());

        let mut heap = parts;
        for (from, into) in picks.into_iter().take(heap.len() - 1) {
            let taken = heap.swap_remove(from.index(heap.len()));
            into.get_mut(&mut heap).merge(&taken);
        }
        prop_assert_eq!(heap, [in_order]);
    }

    #[test]
    fn coarsening_loses_resolution_but_no_total(
        frames in vec(frame(Axis::Step), 1..40),
        budget in 0..2000_usize,
        anchors in vec(0..256_u64, 0..2),
    ) {
        let mut timeline = Timeline::default();
        for frame in &frames {
            timeline.insert(frame.clone());
            timeline.coarsen(budget, &anchors);
        }
        let kept = timeline.frames();
        prop_assert_eq!(total(kept.iter().map(|frame| &frame.data)), total(frames.iter().map(|frame| &frame.data)));
        prop_assert!(kept.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
        prop_assert!(timeline.weight() <= budget || kept.len() == 1 || !anchors.is_empty());
    }

    #[test]
    fn members_keep_their_ranks_in_order(ranks in vec(0..12_u32, 0..40)) {
        let members: Members = ranks.iter().copied().collect();
        prop_assert_eq!(members.iter().collect::<Vec<_>>(), ranks);
    }
}
