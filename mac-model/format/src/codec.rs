//! Converts between [`Record`]s and the bytes that ranks send to rank 0 and that a recording stores.
//!
//! A batch is the record that holds a rank's measurements, as frames that each cover a range of steps, and the
//! symbols (names) that they introduce. It is costly to decode, so some functions here avoid that.

use rankscope_log::OrLog;
use rankscope_model::record::{Record, Warning};

use crate::batch::{self, BatchOutline};
use crate::error::RecordError;
use crate::framing::{append_record, kind, record_header, split_record};
use crate::payload::{compress, decompress, from_bytes, to_bytes};
use crate::version_3;

/// Appends `record` to `out`, with its header.
pub fn encode(record: &Record, out: &mut Vec<u8>) -> Result<(), RecordError> {
    let (kind, payload) = match record {
        Record::Launch(launch) => (kind::LAUNCH, to_bytes(launch)?),
        Record::Node(node) => (kind::NODE, to_bytes(node)?),
        Record::Placement(placement) => (kind::PLACEMENT, to_bytes(placement)?),
        Record::Batch(batch) => (kind::BATCH, batch::encode(batch)?),
        Record::Grid(position) => (kind::GRID, to_bytes(position)?),
        Record::Metadata(metadata) => (kind::METADATA, to_bytes(metadata)?),
        Record::Snapshot(request) => (kind::SNAPSHOT, to_bytes(request)?),
        Record::Warning(warning) => (kind::WARNING, to_bytes(warning)?),
        Record::SummaryStart => (kind::SUMMARY_START, Vec::new()),
        Record::SummaryEnd => (kind::SUMMARY_END, Vec::new()),
        Record::End => (kind::END, Vec::new()),
        Record::NodeDevices(devices) => (kind::NODE_DEVICES, to_bytes(devices)?),
        Record::SlurmName(name) => (kind::SLURM_NAME, to_bytes(name)?),
        Record::Network(network) => (kind::NETWORK, to_bytes(network)?),
        Record::Stall(stall) => (kind::STALL, to_bytes(stall)?),
        Record::Steering(state) => (kind::STEERING, to_bytes(state)?),
        Record::Marker(marker) => (kind::MARKER, to_bytes(marker)?),
        Record::SourceLocation(source) => (kind::SOURCE_LOCATION, to_bytes(source)?),
        Record::SlurmJob(job) => (kind::SLURM_JOB, to_bytes(job)?),
        Record::StepSource(source) => (kind::STEP_SOURCE, to_bytes(source)?),
        Record::Trace(part) => (kind::TRACE, to_bytes(part)?),
        Record::CodeNames(names) => {
            let mut payload = Vec::new();
            compress(&to_bytes(names)?, &mut payload)?;
            (kind::CODE_NAMES, payload)
        }
    };
    append_record(kind, &payload, out)
}

/// Works as [`decode`] does, but for a batch only verifies the checksum and returns `None`.
pub fn decode_unless_batch(mut record: &[u8]) -> Result<Option<Record>, RecordError> {
    match split_record(record)?.0 {
        kind::BATCH | kind::VERSION_3_BATCH => Ok(None),
        _ => decode(&mut record),
    }
}

/// Decodes the record at the start of `bytes`, and advances past it. Returns `None` for a kind that is not a
/// [`Record`], such as one from a later version.
pub fn decode(bytes: &mut &[u8]) -> Result<Option<Record>, RecordError> {
    let (kind, payload, rest) = split_record(bytes)?;
    let record = match kind {
        kind::LAUNCH => Some(Record::Launch(from_bytes(payload)?)),
        kind::NODE => Some(Record::Node(from_bytes(payload)?)),
        kind::PLACEMENT => Some(Record::Placement(from_bytes(payload)?)),
        kind::BATCH => Some(Record::Batch(batch::decode(payload)?)),
        kind::VERSION_3_BATCH => Some(Record::Batch(version_3::decode(payload)?)),
        kind::GRID => Some(Record::Grid(from_bytes(payload)?)),
        kind::METADATA => Some(Record::Metadata(from_bytes(payload)?)),
        kind::SNAPSHOT => Some(Record::Snapshot(from_bytes(payload)?)),
        kind::WARNING => Some(Record::Warning(from_bytes(payload)?)),
        kind::SUMMARY_START => Some(Record::SummaryStart),
        kind::SUMMARY_END => Some(Record::SummaryEnd),
        kind::END => Some(Record::End),
        kind::NODE_DEVICES => Some(Record::NodeDevices(from_bytes(payload)?)),
        kind::SLURM_NAME => Some(Record::SlurmName(from_bytes(payload)?)),
        kind::NETWORK => Some(Record::Network(from_bytes(payload)?)),
        kind::STALL => Some(Record::Stall(from_bytes(payload)?)),
        kind::STEERING => Some(Record::Steering(from_bytes(payload)?)),
        kind::MARKER => Some(Record::Marker(from_bytes(payload)?)),
        kind::SOURCE_LOCATION => Some(Record::SourceLocation(from_bytes(payload)?)),
        kind::SLURM_JOB => Some(Record::SlurmJob(from_bytes(payload)?)),
        kind::STEP_SOURCE => Some(Record::StepSource(from_bytes(payload)?)),
        kind::TRACE => Some(Record::Trace(from_bytes(payload)?)),
        kind::CODE_NAMES => Some(Record::CodeNames(from_bytes(&decompress(payload)?)?)),
        _ => None,
    };
    *bytes = rest;
    Ok(record)
}

/// Returns whether the encoded `record` is [`Record::End`].
pub fn is_end(record: &[u8]) -> bool {
    matches!(record_header(record), Ok((_, kind::END, _)))
}

/// Returns the outlines of all batches in `records`. A damaged record ends the search.
pub fn outlines_in(mut records: &[u8]) -> impl Iterator<Item = BatchOutline> {
    let all = std::iter::from_fn(move || {
        let (kind, payload, rest) =
            (!records.is_empty()).then(|| split_record(records).or_log("read a record"))??;
        records = rest;
        Some((kind, payload))
    });
    all.filter(|&(kind, _)| kind == kind::BATCH)
        .filter_map(|(_, payload)| batch::outline(payload).or_log("read a batch"))
}

/// Returns whether the encoded `record` is a [`Record::Trace`].
pub fn is_trace(record: &[u8]) -> bool {
    matches!(record_header(record), Ok((_, kind::TRACE, _)))
}

/// Returns those of `records` that are of the `wanted` kind, without decoding or checking any.
fn of_kind(mut records: &[u8], wanted: u16) -> impl Iterator<Item = &[u8]> {
    // The header cannot be read once the bytes are used up.
    let all = std::iter::from_fn(move || {
        let (_, kind, length) = record_header(records).ok()?;
        Some((kind, records.split_off(..length)?))
    });
    all.filter(move |&(kind, _)| kind == wanted).map(|(_, record)| record)
}

/// Returns how many of the bytes in `records` belong to traces.
pub fn trace_bytes_in(records: &[u8]) -> u64 {
    of_kind(records, kind::TRACE).map(|record| record.len() as u64).sum()
}

/// Returns the warnings in `records`, without decoding or checking the other records.
pub fn warnings_in(records: &[u8]) -> Vec<Warning> {
    let warning = |mut record| match decode(&mut record).or_log("read a warning")? {
        Some(Record::Warning(warning)) => Some(warning),
        _ => None,
    };
    of_kind(records, kind::WARNING).filter_map(warning).collect()
}

/// Checks `record`, and returns its outline if it is a batch.
pub fn batch_outline(record: &[u8]) -> Result<Option<BatchOutline>, RecordError> {
    match split_record(record)? {
        (kind::BATCH, payload, _) => batch::outline(payload).map(Some),
        (kind::VERSION_3_BATCH, payload, _) => version_3::outline(payload).map(Some),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_a_later_kind_is_skipped() {
        let mut bytes = Vec::new();
        append_record(999, b"from a later version", &mut bytes).unwrap();
        encode(&Record::End, &mut bytes).unwrap();
        let mut rest = bytes.as_slice();
        assert_eq!(decode(&mut rest), Ok(None));
        assert_eq!(decode(&mut rest), Ok(Some(Record::End)));
    }

    #[test]
    fn a_batch_that_claims_to_unpack_to_gigabytes_is_refused() {
        let claim = |bytes: u32| [&bytes.to_le_bytes()[..], &[0]].concat();
        for (kind, start) in [(kind::VERSION_3_BATCH, &[][..]), (kind::BATCH, &[0; 4])] {
            for (bytes, error) in [(u32::MAX, RecordError::TooLarge), (200 << 20, RecordError::Malformed)] {
                let mut record = Vec::new();
                append_record(kind, &[start, &claim(bytes)].concat(), &mut record).unwrap();
                assert_eq!(decode(&mut record.as_slice()), Err(error));
            }
        }
    }
}
