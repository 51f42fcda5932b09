//! Message envelopes, and a compact set of those that a rank has ever sent.
//!
//! Deadlock detection uses the set to show that a message which is still in flight cannot be the one that a receive
//! waits for, for example because their tags differ.

use serde::{Deserialize, Serialize};

/// The number of bits in the hash of a destination and a tag.
const BITS: u32 = 10;

/// What MPI matches a message and a receive by, apart from the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Envelope {
    /// A hash of how the communicator was created. Communicators with different hashes are different.
    pub creation_hash: u64,
    /// The tag, or `None` for `MPI_ANY_TAG`.
    pub tag: Option<i32>,
    /// The receiver's rank in the communicator, if that is known.
    pub dest: Option<i32>,
}

impl Envelope {
    /// Returns whether a receive with this envelope accepts a message that was sent with the envelope `sent`.
    pub fn matches(self, sent: Self) -> bool {
        self.creation_hash == sent.creation_hash && (self.tag.is_none() || self.tag == sent.tag)
    }
}

/// A bit set of hashed destinations and tags. It may contain a pair that was never sent, but never lacks one that
/// was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SentEnvelopes([u64; Self::SLOTS / 64]);

impl SentEnvelopes {
    /// The number of bits in the set.
    pub const SLOTS: usize = 1 << BITS;

    /// Returns the bit for a destination and a tag. `dest` is a rank in the message's communicator.
    #[inline(always)]
    pub fn slot(dest: i32, tag: i32) -> usize {
        let both = u64::from(tag as u32) << 32 | u64::from(dest as u32);
        (both.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BITS)) as usize
    }

    /// Returns `false` only if no message that this receive would accept was ever sent.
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
