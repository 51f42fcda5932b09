//! Serialises and compresses the payload of a record. No other module names bincode or LZ4.
//!
//! bincode stores no field names, so the order of the fields and variants of every stored type is part of the
//! format. Its errors say nothing that a user can act on, so they all become [`RecordError::Malformed`].

use rankscope_model::limits::RECORD_BYTES;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::RecordError;

/// Encodes `value` in bincode's standard configuration.
pub(crate) fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>, RecordError> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).map_err(|_| RecordError::Malformed)
}

/// Decodes a value that [`to_bytes`] encoded.
pub(crate) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, RecordError> {
    // bincode's limit counts each integer at its full width, which may be eight times its bytes.
    const SMALL_BYTES: usize = 4 << 20;
    if bytes.len() <= SMALL_BYTES {
        from_bytes_within::<T, { 8 * SMALL_BYTES }>(bytes)
    } else {
        from_bytes_within::<T, { 8 * RECORD_BYTES }>(bytes)
    }
}

/// Decodes at most `LIMIT` bytes' worth of values, so that a damaged length cannot cause a huge allocation.
fn from_bytes_within<T: DeserializeOwned, const LIMIT: usize>(bytes: &[u8]) -> Result<T, RecordError> {
    let config = bincode::config::standard().with_limit::<LIMIT>();
    bincode::serde::decode_from_slice(bytes, config)
        .map(|(value, _)| value)
        .map_err(|_| RecordError::Malformed)
}

/// Appends the length of `plain` as a little-endian `u32`, and then `plain` as an LZ4 block.
pub(crate) fn compress(plain: &[u8], bytes: &mut Vec<u8>) -> Result<(), RecordError> {
    if plain.len() > RECORD_BYTES {
        return Err(RecordError::TooLarge);
    }
    bytes.extend_from_slice(&lz4_flex::compress_prepend_size(plain));
    Ok(())
}

/// Returns the length of what [`decompress`] would return, after checking that the length is possible.
pub(crate) fn decompressed_bytes(bytes: &[u8]) -> Result<usize, RecordError> {
    // In an LZ4 block, one byte extends a match by at most 255 bytes.
    const MAX_RATIO: usize = 255;
    match lz4_flex::block::uncompressed_size(bytes) {
        Ok((length, _)) if length > RECORD_BYTES => Err(RecordError::TooLarge),
        Ok((length, block)) if length <= MAX_RATIO * block.len() => Ok(length),
        _ => Err(RecordError::Malformed),
    }
}

/// Reverses [`compress`].
pub(crate) fn decompress(bytes: &[u8]) -> Result<Vec<u8>, RecordError> {
    decompressed_bytes(bytes)?;
    lz4_flex::decompress_size_prepended(bytes).map_err(|_| RecordError::Malformed)
}
