//! The destinations and tags that a rank has ever sent to. They show that a message which is still under way
//! cannot be the one that a receive waits for, as when the tags differ.

use serde::{Deserialize, Serialize};

use super::Envelope;

const BITS: u32 = 10;

/// A set of hashes. It may contain an envelope that was never sent, but never lacks one that was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SentEnvelopes([u64; Self::SLOTS / 64]);

impl SentEnvelopes {
    pub const SLOTS: usize = 1 << BITS;

    /// `dest` is a rank in the message's communicator.
    #[inline(always)]
    pub fn slot(dest: i32, tag: i32) -> usize {
        let both = u64::from(tag as u32) << 32 | u64::from(dest as u32);
        (both.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BITS)) as usize
    }

    pub fn may_match(&self, receive: Envelope) -> bool {
        let (Some(dest), Some(tag)) = (receive.dest, receive.tag) else { return true };
        let slot = Self::slot(dest, tag);
        self.0[slot / 64] >> (slot % 64) & 1 == 1
    }
}

impl FromIterator<usize> for SentEnvelopes {
    fn from_iter<I: IntoIterator<Item = usize>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| set.0[slot / 64] |= 1 << (slot % 64));
        set
    }
}
