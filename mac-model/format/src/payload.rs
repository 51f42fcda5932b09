//! Serialises the payload of a record. No other module names bincode.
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
    if bytes.len() <= RECORD_BYTES / 8 {
        from_bytes_within::<T, RECORD_BYTES>(bytes)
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
