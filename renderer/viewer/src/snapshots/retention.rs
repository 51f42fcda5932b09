//! Holds a launch's snapshots to their number, by thinning them evenly over the run.

use std::path::PathBuf;

use rankscope_model::limits::MIN_SNAPSHOTS;

/// The final image and the latest, which are always kept.
const RESERVED: usize = 2;

/// Why an image is due. A periodic one has the count of intervals that have passed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    Steps(u64),
    Seconds(u64),
    /// By name, or by a trigger.
    Asked,
    Final,
}

/// It keeps the first image in each run of `1 << doublings` indices.
#[derive(Default)]
struct Series {
    doublings: u32,
    images: Vec<(u64, PathBuf)>,
}

impl Series {
    fn thin(&mut self, dropped: &mut Vec<PathBuf>) {
        let mut last = None;
        let is_spare = |(index, _): &mut (u64, PathBuf)| {
            let interval = index.unbounded_shr(self.doublings);
            last.replace(interval) == Some(interval)
        };
        dropped.extend(self.images.extract_if(.., is_spare).map(|(_, path)| path));
    }
}

pub(crate) struct Shelf {
    room: usize,
    steps: Series,
    seconds: Series,
    asked: Series,
    asked_for: u64,
}

impl Shelf {
    pub(crate) fn new(count: usize) -> Self {
        let (steps, seconds, asked) = Default::default();
        Self { room: count.max(MIN_SNAPSHOTS) - RESERVED, steps, seconds, asked, asked_for: 0 }
    }

    /// Returns the images that must go, of those that it has been given. The new one may be among them.
    pub(crate) fn add(&mut self, path: PathBuf, occasion: Occasion) -> Vec<PathBuf> {
        let mut dropped = Vec::new();
        let (series, index) = match occasion {
            Occasion::Steps(index) => (&mut self.steps, index),
            Occasion::Seconds(index) => (&mut self.seconds, index),
            Occasion::Asked => {
                self.asked_for += 1;
                (&mut self.asked, self.asked_for)
            }
            Occasion::Final => return dropped,
        };
        series.images.push((index, path));
        series.thin(&mut dropped);
        while self.steps.images.len() + self.seconds.images.len() + self.asked.images.len() > self.room {
            let periodic =
                std::cmp::max_by_key(&mut self.steps, &mut self.seconds, |series| series.images.len());
            let series = if periodic.images.len() > 1 { periodic } else { &mut self.asked };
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

    /// The places in `occasions`, from 1, of the images that are left.
    fn kept(count: usize, occasions: impl Iterator<Item = Occasion>) -> Vec<u64> {
        let (mut shelf, mut files) = (Shelf::new(count), BTreeSet::new());
        for (number, occasion) in (1_u64..).zip(occasions) {
            files.insert(number);
            for path in shelf.add(number.to_string().into(), occasion) {
                assert!(files.remove(&path.to_str().unwrap().parse().unwrap()));
            }
            assert!(files.len() + RESERVED <= count);
        }
        files.into_iter().collect()
    }

    #[test]
    fn a_month_of_images_is_thinned_evenly() {
        let expected: Vec<u64> = [1].into_iter().chain((256..=86_400).step_by(256)).collect();
        assert_eq!(kept(500, (1..=86_400).map(Occasion::Seconds)), expected);
    }

    #[test]
    fn images_that_skip_every_round_number_still_cover_the_run() {
        assert_eq!(
            kept(10, (0..64).map(|index| Occasion::Steps(2 * index + 1))),
            [1, 9, 17, 25, 33, 41, 49, 57]
        );
    }

    #[test]
    fn those_that_were_asked_for_go_last() {
        let mixed = |every| {
            (1..=70).map(move |at| if at % every == 0 { Occasion::Asked } else { Occasion::Steps(at) })
        };
        assert_eq!(kept(10, mixed(10)), [1, 10, 20, 30, 40, 50, 60, 70]);
        assert_eq!(kept(10, mixed(5)), [1, 5, 20, 40, 60]);
    }
}
