//! A compact list of the members of an MPI communicator, for recording collective traffic and diagnosing deadlocks.

use serde::{Deserialize, Serialize};

use crate::limits;

/// A communicator's world ranks in communicator order, stored as arithmetic sequences. Most need only one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Members(Vec<Stride>);

/// The `count` ranks `first`, `first + step`, `first + 2 * step` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Stride {
    first: u32,
    step: i32,
    count: u32,
}

impl Stride {
    fn at(&self, index: u32) -> u32 {
        self.first.wrapping_add_signed(self.step.wrapping_mul(index as i32))
    }
}

impl Members {
    /// Returns the world ranks in communicator order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        // Only a damaged recording has more members than the limit on ranks. Such a list is read as empty.
        let strides = if self.count() <= limits::RANKS.into() { &self.0[..] } else { &[] };
        strides.iter().flat_map(|stride| (0..stride.count).map(|index| stride.at(index)))
    }

    /// Returns the number of members.
    pub fn count(&self) -> u64 {
        self.0.iter().map(|stride| u64::from(stride.count)).sum()
    }

    /// Returns the number of members other than `rank`, or with `only_later` the number that follow it.
    pub fn receiver_count(&self, rank: u32, only_later: bool) -> u64 {
        let mut before = 0;
        for stride in &self.0 {
            let offset = i64::from(rank) - i64::from(stride.first);
            let index = offset.checked_div(stride.step.into()).unwrap_or(0);
            if (0..i64::from(stride.count)).contains(&index) && stride.at(index as u32) == rank {
                return self.count() - 1 - if only_later { before + index as u64 } else { 0 };
            }
            before += u64::from(stride.count);
        }
        if only_later { 0 } else { before }
    }
}

impl FromIterator<u32> for Members {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let mut strides: Vec<Stride> = Vec::new();
        for rank in ranks {
            match strides.last_mut() {
                Some(stride) if stride.count == 1 => {
                    (stride.step, stride.count) = (rank.wrapping_sub(stride.first) as i32, 2)
                }
                Some(stride) if stride.at(stride.count) == rank => stride.count += 1,
                _ => strides.push(Stride { first: rank, step: 0, count: 1 }),
            }
        }
        Self(strides)
    }
}
