//! Reads and writes the index of a segment as a file of named parts. `rankscope-history` defines their contents.
//!
//! A segment is the file of one launch. Its index sums up the records in its first bytes, and holds nothing that
//! cannot be computed from them again. Each part has a checksum, and the table of contents has a fingerprint of
//! those bytes, so a damaged or outdated index is never believed.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rankscope_log::OrLog;
use rankscope_model::limits::RECORD_BYTES;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::LIVENESS_TIMEOUT;
use crate::error::RecordError;
use crate::framing::{RECORD_HEADER_BYTES, append_record, kind, split_record};
use crate::open_segment::{OpenSegment, is_at};
use crate::payload::{compress, decompress, from_bytes, to_bytes};
use crate::record_map::MAX_RANKS_PER_BLOCK;
use crate::segment::remove_if_present;

/// The first bytes of an index. The number changes whenever the contents do, and any other index is then rebuilt.
const MAGIC: &[u8; 16] = b"rankscope index4";
/// An index is believed only by the release that wrote it. An earlier one may have skipped tables that it did not know.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Says what a part of an index holds. Several parts may have the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PartName {
    /// Copies of the records that are neither batches nor parts of a trace.
    Records,
    /// The offset and the length of each part of a trace.
    Traces,
    /// The run's symbols.
    Symbols,
    /// Bins of the summary of all ranks over time.
    Overview,
    /// The ranks of the block with this number.
    Block(u32),
}

/// An entry of the table of contents.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Part {
    /// What the part holds.
    pub name: PartName,
    offset: u64,
    bytes: u64,
}

/// The last record of an index.
#[derive(Serialize, Deserialize)]
struct Contents {
    release: String,
    covered_bytes: u64,
    fingerprint: u32,
    ranks_per_block: u32,
    /// The parts, sorted by name.
    parts: Vec<Part>,
}

/// A part as it is stored.
pub struct EncodedPart(Vec<u8>);

impl EncodedPart {
    /// Encodes `value`. The `name` is stored too, so that no part can be taken for another.
    pub fn new(name: PartName, value: &impl Serialize) -> io::Result<Self> {
        encode(&(name, value)).map(Self)
    }

    fn decode<T: DeserializeOwned>(&self, name: PartName) -> io::Result<T> {
        let (stored_name, value): (PartName, T) = decode(&self.0)?;
        if stored_name == name { Ok(value) } else { Err(RecordError::Malformed.into()) }
    }
}

fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let (mut payload, mut record) = (Vec::new(), Vec::new());
    compress(&to_bytes(value)?, &mut payload)?;
    append_record(kind::INDEX_PART, &payload, &mut record)?;
    Ok(record)
}

fn decode<T: DeserializeOwned>(record: &[u8]) -> io::Result<T> {
    Ok(from_bytes(&decompress(split_record(record)?.1)?)?)
}

/// Returns a checksum of the start and the end of the segment's first `bytes`, and of some places between.
fn fingerprint(segment: &OpenSegment, bytes: u64) -> io::Result<u32> {
    const PLACES: u64 = 8;
    let (mut hasher, mut sample) = (crc32fast::Hasher::new(), vec![0; bytes.min(4096) as usize]);
    let last = bytes - sample.len() as u64;
    for offset in (0..PLACES).map(|place| last / PLACES * place).chain([last]) {
        segment.file.read_exact_at(&mut sample, offset)?;
        hasher.update(&sample);
    }
    Ok(hasher.finalize())
}

fn index_path(segment: &Path) -> PathBuf {
    segment.with_extension("index")
}

/// Removes the index of the segment at `path`, if it has one.
pub fn remove(path: &Path) {
    remove_if_present(&index_path(path));
}

/// An index that belongs to its segment.
pub struct IndexFile {
    file: File,
    bytes: u64,
    contents: Contents,
}

impl IndexFile {
    /// Opens the index of `segment`. Fails if there is none, if it is damaged, or if it describes other records.
    /// The error is `FileTooLarge` if it reaches past the end of the segment.
    pub fn open(segment: &OpenSegment) -> io::Result<Self> {
        let path = index_path(segment.path());
        // Opening anything but a file might block.
        if !fs::metadata(&path)?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let (file, mut magic, mut offset) = (File::open(&path)?, [0; MAGIC.len()], [0; 8]);
        let bytes = file.metadata()?.len();
        let contents_end = bytes.saturating_sub(offset.len() as u64);
        file.read_exact_at(&mut magic, 0)?;
        file.read_exact_at(&mut offset, contents_end)?;
        if magic != *MAGIC {
            return Err(io::Error::other("it is not an index of this version"));
        }
        let offset = u64::from_le_bytes(offset);
        let contents: Contents = decode(&read_at(&file, offset, contents_end.wrapping_sub(offset), bytes)?)?;
        if contents.release != RELEASE {
            return Err(io::Error::other("another release wrote it"));
        }
        if contents.covered_bytes > segment.bytes() {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                "it describes more records than there are",
            ));
        }
        if contents.fingerprint != fingerprint(segment, contents.covered_bytes)? {
            return Err(io::Error::other("it describes other records"));
        }
        if !(1..=MAX_RANKS_PER_BLOCK).contains(&(contents.ranks_per_block as usize))
            || !contents.parts.is_sorted_by_key(|part| part.name)
        {
            return Err(RecordError::Malformed.into());
        }
        Ok(Self { file, bytes, contents })
    }

    /// Returns whether the segment has a file in the place of its index, usable or not.
    pub fn exists(segment: &OpenSegment) -> bool {
        index_path(segment.path()).is_file()
    }

    /// Returns the size of the index.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Returns the offset in the segment up to which the index sums up the records.
    pub fn covered_bytes(&self) -> u64 {
        self.contents.covered_bytes
    }

    /// Returns the number of consecutive ranks that form a block.
    pub fn ranks_per_block(&self) -> u32 {
        self.contents.ranks_per_block
    }

    /// Returns all parts.
    pub fn parts(&self) -> &[Part] {
        &self.contents.parts
    }

    /// Returns the parts with this name, in the order in which they were written.
    pub fn parts_named(&self, name: PartName) -> &[Part] {
        let parts = self.parts();
        &parts
            [parts.partition_point(|part| part.name < name)..parts.partition_point(|part| part.name <= name)]
    }

    /// Reads a part and checks its checksum, without decoding it.
    pub fn read_encoded(&self, part: &Part) -> io::Result<EncodedPart> {
        let record = read_at(&self.file, part.offset, part.bytes, self.bytes)?;
        split_record(&record)?;
        Ok(EncodedPart(record))
    }

    /// Reads and decodes a part.
    pub fn read<T: DeserializeOwned>(&self, part: &Part) -> io::Result<T> {
        EncodedPart(read_at(&self.file, part.offset, part.bytes, self.bytes)?).decode(part.name)
    }
}

/// Reads the record at `offset`, after checking that its size is possible in a file of `file_bytes`.
fn read_at(file: &File, offset: u64, bytes: u64, file_bytes: u64) -> io::Result<Vec<u8>> {
    if bytes > file_bytes.saturating_sub(offset).min((RECORD_HEADER_BYTES + RECORD_BYTES) as u64) {
        return Err(RecordError::Torn.into());
    }
    let mut record = vec![0; bytes as usize];
    file.read_exact_at(&mut record, offset).map(|()| record)
}

/// Writes a new index under a temporary name. Dropping it before [`Self::finish`] leaves the old index as it is.
pub struct IndexWriter {
    file: BufWriter<File>,
    path: PathBuf,
    bytes: u64,
    parts: Vec<Part>,
}

impl IndexWriter {
    /// Starts an index of `segment`. Fails with `AlreadyExists` while another process is writing one.
    pub fn create(segment: &OpenSegment) -> io::Result<Self> {
        let path = segment.path().with_extension("index-part");
        // A killed process may have left its file.
        let age = path.symlink_metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age > LIVENESS_TIMEOUT) {
            remove_if_present(&path);
        }
        let file = File::create_new(&path)?;
        // This fails on file systems that have no modes.
        file.set_permissions(segment.file.metadata()?.permissions())
            .or_log("copy the recording's permissions");
        let mut writer =
            Self { file: BufWriter::new(file), path, bytes: MAGIC.len() as u64, parts: Vec::new() };
        writer.file.write_all(MAGIC)?;
        Ok(writer)
    }

    /// Appends a part.
    pub fn add(&mut self, name: PartName, EncodedPart(record): &EncodedPart) -> io::Result<()> {
        self.parts.push(Part { name, offset: self.bytes, bytes: record.len() as u64 });
        self.bytes += record.len() as u64;
        self.file.write_all(record)
    }

    /// Writes the table of contents, and puts the index in its place. Returns its size.
    pub fn finish(
        mut self,
        segment: &OpenSegment,
        covered_bytes: u64,
        ranks_per_block: u32,
    ) -> io::Result<u64> {
        let (mut parts, fingerprint) =
            (std::mem::take(&mut self.parts), fingerprint(segment, covered_bytes)?);
        parts.sort_by_key(|part| part.name);
        let end = [
            encode(&Contents {
                release: RELEASE.into(),
                covered_bytes,
                fingerprint,
                ranks_per_block,
                parts,
            })?,
            self.bytes.to_le_bytes().into(),
        ];
        self.file.write_all(&end.concat())?;
        self.file.flush()?;
        if !is_at(self.file.get_ref(), &self.path) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        fs::rename(&self.path, index_path(segment.path()))?;
        Ok(self.bytes + end.concat().len() as u64)
    }
}

impl Drop for IndexWriter {
    fn drop(&mut self) {
        // Once the file has been renamed, the name may be another writer's.
        if is_at(self.file.get_ref(), &self.path) {
            remove_if_present(&self.path);
        }
    }
}
