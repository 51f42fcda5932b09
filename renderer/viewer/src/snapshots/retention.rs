//! Limits the number of snapshots (PNGs of the dashboard) that one launch of a job keeps. When there are too
//! many, it thins them evenly over the run. It only chooses the files. The writer deletes them.

use std::path::PathBuf;

use rankscope_model::limits::MIN_SNAPSHOTS;

/// The number of places that are reserved for the final image and `latest.png`, which are always kept.
const RESERVED: usize = 2;

/// Why a snapshot is due.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SnapshotReason {
    /// The periodic snapshot after this many intervals of steps.
    Steps(u64),
    /// The periodic snapshot after this many intervals of time.
    Seconds(u64),
    /// The program asked for it by name, or a step exceeded a limit on time or imbalance, or the run stalled.
    Requested,
    Final,
}

/// The kept images of one kind, each with its index. Only the first image in each block of `1 << doublings`
/// indices is kept.
#[derive(Default)]
struct Series {
    doublings: u32,
    images: Vec<(u64, PathBuf)>,
}

impl Series {
    /// Moves all but the first image of each block to `dropped`.
    fn thin(&mut self, dropped: &mut Vec<PathBuf>) {
        let mut last = None;
        let is_spare = |(index, _): &mut (u64, PathBuf)| {
            let interval = index.unbounded_shr(self.doublings);
            last.replace(interval) == Some(interval)
        };
        dropped.extend(self.images.extract_if(.., is_spare).map(|(_, path)| path));
    }
}

/// The images that are kept, in one series for each reason.
pub(crate) struct SnapshotRetention {
    /// How many images the three series may hold together.
    capacity: usize,
    steps: Series,
    seconds: Series,
    requested: Series,
    /// How many requested images there have been, which gives each its index.
    requested_count: u64,
}

impl SnapshotRetention {
    /// Keeps at most `count` images, including the reserved ones.
    pub(crate) fn new(count: usize) -> Self {
        let (steps, seconds, requested) = Default::default();
        Self { capacity: count.max(MIN_SNAPSHOTS) - RESERVED, steps, seconds, requested, requested_count: 0 }
    }

    /// Notes a new image, and returns the images that must be deleted. The new one may be among them.
    pub(crate) fn add(&mut self, path: PathBuf, reason: SnapshotReason) -> Vec<PathBuf> {
        let mut dropped = Vec::new();
        let (series, index) = match reason {
            SnapshotReason::Steps(index) => (&mut self.steps, index),
            SnapshotReason::Seconds(index) => (&mut self.seconds, index),
            SnapshotReason::Requested => {
                self.requested_count += 1;
                (&mut self.requested, self.requested_count)
            }
            SnapshotReason::Final => return dropped,
        };
        series.images.push((index, path));
        series.thin(&mut dropped);
        while self.steps.images.len() + self.seconds.images.len() + self.requested.images.len()
            > self.capacity
        {
            // Thin the longer periodic series first. Requested images are thinned only when no periodic
            // series has more than one image.
            let periodic =
                std::cmp::max_by_key(&mut self.steps, &mut self.seconds, |series| series.images.len());
            let series = if periodic.images.len() > 1 { periodic } else { &mut self.requested };
            series.doublings += 1;
            series.thin(&mut dropped);
        }
        dropped
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Adds an image for each reason, numbered from 1, and returns the numbers of those that are kept.
    fn kept(count: usize, reasons: impl Iterator<Item = SnapshotReason>) -> Vec<u64> {
        let (mut retention, mut files) = (SnapshotRetention::new(count), BTreeSet::new());
        for (number, reason) in (1_u64..).zip(reasons) {
            files.insert(number);
            for path in retention.add(number.to_string().into(), reason) {
                assert!(files.remove(&path.to_str().unwrap().parse().unwrap()));
            }
            assert!(files.len() + RESERVED <= count);
        }
        files.into_iter().collect()
    }

    #[test]
    fn a_month_of_images_is_thinned_evenly() {
        let expected: Vec<u64> = [1].into_iter().chain((256..=86_400).step_by(256)).collect();
        assert_eq!(kept(500, (1..=86_400).map(SnapshotReason::Seconds)), expected);
    }

    #[test]
    fn images_that_skip_every_round_number_still_cover_the_run() {
        assert_eq!(
            kept(10, (0..64).map(|index| SnapshotReason::Steps(2 * index + 1))),
            [1, 9, 17, 25, 33, 41, 49, 57]
        );
    }

    #[test]
    fn requested_images_are_deleted_last() {
        let mixed = |every| {
            (1..=70).map(
                move |at| if at % every == 0 { SnapshotReason::Requested } else { SnapshotReason::Steps(at) },
            )
        };
        assert_eq!(kept(10, mixed(10)), [1, 10, 20, 30, 40, 50, 60, 70]);
        assert_eq!(kept(10, mixed(5)), [1, 5, 20, 40, 60]);
    }
}
