//! A parcel: a piece of the stream of bytes that one node's records make up, as it travels to rank 0.
//!
//! A parcel says where in which stream it belongs. Rank 0 can therefore take parcels in any order and by any route,
//! and count one that arrives twice only once.

/// The most bytes of a stream in one parcel. A parcel must fit the smallest slot of the relay file.
pub(crate) const MAX_BYTES: usize = 32 << 10;
/// The node, the offset, the length and the flag, each in little-endian.
pub(crate) const HEADER_BYTES: usize = 4 + 8 + 2 + 1;

pub(crate) struct Parcel<'a> {
    /// The node's number among the leaders of the tree.
    pub node: u32,
    /// The position of `bytes` in the node's stream.
    pub offset: u64,
    /// Whether the node has nothing more to send or to relay.
    pub is_last: bool,
    /// If there are none, the parcel only shows that its route still moves.
    pub bytes: &'a [u8],
}

impl<'a> Parcel<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let length = (self.bytes.len() as u16).to_le_bytes();
        [
            &self.node.to_le_bytes(),
            &self.offset.to_le_bytes()[..],
            &length,
            &[self.is_last.into()],
            self.bytes,
        ]
        .concat()
    }

    /// Returns the parcels that `message` consists of.
    pub(crate) fn all_in(mut message: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let mut header = message.split_off(..HEADER_BYTES)?;
            let node = u32::from_le_bytes(header.split_off(..4)?.try_into().ok()?);
            let offset = u64::from_le_bytes(header.split_off(..8)?.try_into().ok()?);
            let length = u16::from_le_bytes(header.split_off(..2)?.try_into().ok()?);
            Some(Self { node, offset, is_last: header != [0], bytes: message.split_off(..length.into())? })
        })
    }
}
