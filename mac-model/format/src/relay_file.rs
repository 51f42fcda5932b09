//! The relay file, through which nodes pass their records to rank 0 while MPI does not carry them.
//!
//! Each node has a slot, which holds one numbered message at a time. Rank 0 writes the message's number into the
//! slot's first page once it has read it, and the node may then write the next. The file exists only after some node
//! has needed it, and the slots that were never written take no space.
//!
//! The file is opened again for each use, which is when a network file system passes changes on. Any use can block
//! or raise `SIGXFSZ`, so an application's thread may only call [`RelayFile::new`]. A segment is the file that one
//! launch (one start of the job) records to.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use crate::control::random_id;
use crate::framing::{RECORD_HEADER_BYTES, append_record, kind, read_record, split_record};
use crate::segment::{Segment, remove_if_present};

/// The slots of all nodes together take about this much, within the limits for one.
const ALL_SLOTS_BYTES: usize = 16 << 20;
const SLOT_BYTES: [usize; 2] = [64 << 10, 2 << 20];
/// The part of a slot that rank 0 writes.
const ANSWER_BYTES: usize = 4096;

/// A handle to one job's relay file.
#[derive(Clone, Debug, PartialEq)]
pub struct RelayFile {
    /// The path of the file, next to the recording.
    pub path: PathBuf,
    /// The number of slots.
    pub nodes: u32,
}

impl RelayFile {
    /// Chooses the file's name, without touching the file system. It is random, so that no other job has it.
    pub fn new(segment: &Segment, nodes: u32) -> Self {
        Self { path: segment.path().with_extension(format!("relay-{:016x}", random_id())), nodes }
    }

    fn slot_bytes(&self) -> usize {
        (ALL_SLOTS_BYTES / self.nodes.max(1).next_power_of_two() as usize).clamp(SLOT_BYTES[0], SLOT_BYTES[1])
    }

    /// Returns the most bytes in a message.
    pub fn message_bytes(&self) -> usize {
        self.slot_bytes() - ANSWER_BYTES - RECORD_HEADER_BYTES - size_of::<u64>()
    }

    /// Opens the file. Whoever comes first creates it, because NFS would go on reporting a missing file as missing.
    /// `O_DSYNC` keeps NFS from widening a write into other hosts' slots, as it does for the stall file.
    pub fn open(&self) -> io::Result<OpenRelayFile> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_DSYNC;
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600).custom_flags(flags);
        Ok(OpenRelayFile { file: options.open(&self.path)?, slot_bytes: self.slot_bytes() as u64 })
    }

    /// Removes the file, if it was ever made.
    pub fn remove(&self) {
        remove_if_present(&self.path);
    }
}

/// The relay file, for one use. A message's number is never 0.
pub struct OpenRelayFile {
    file: File,
    slot_bytes: u64,
}

impl OpenRelayFile {
    fn slot(&self, node: u32) -> u64 {
        u64::from(node) * self.slot_bytes
    }

    /// Replaces the message in a node's slot. It must not be longer than [`RelayFile::message_bytes`].
    pub fn write_message(&self, node: u32, number: u64, message: &[u8]) -> io::Result<()> {
        let mut record = Vec::new();
        append_record(kind::RELAYED, &[&number.to_le_bytes(), message].concat(), &mut record)?;
        self.file.write_all_at(&record, self.slot(node) + ANSWER_BYTES as u64)
    }

    /// Returns the message in a node's slot, with its number. Returns `None` if the slot is blank or is being
    /// written.
    pub fn read_message(&self, node: u32) -> io::Result<Option<(u64, Vec<u8>)>> {
        let (mut file, mut record) = (&self.file, Vec::new());
        file.seek(SeekFrom::Start(self.slot(node) + ANSWER_BYTES as u64))?;
        read_record(&mut file.take(self.slot_bytes), &mut record)?;
        let Ok((kind::RELAYED, payload, _)) = split_record(&record) else { return Ok(None) };
        Ok(payload.split_first_chunk().map(|(number, message)| (u64::from_le_bytes(*number), message.into())))
    }

    /// Tells a node that its message with this number has been read.
    pub fn answer(&self, node: u32, number: u64) -> io::Result<()> {
        self.file.write_all_at(&number.to_le_bytes(), self.slot(node))
    }

    /// Returns whether rank 0 has read the node's message with this number.
    pub fn is_answered(&self, node: u32, number: u64) -> io::Result<bool> {
        let mut answer = [0; 8];
        self.file.read_exact_at(&mut answer, self.slot(node))?;
        Ok(u64::from_le_bytes(answer) == number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_messages_of_neighbouring_nodes_stay_apart_and_a_torn_one_is_not_read() {
        let folder = tempfile::TempDir::new().unwrap();
        let relay_file = RelayFile::new(&Segment::claim(folder.path()).unwrap().0, 1000);
        let (file, message) =
            (relay_file.open().unwrap(), |node| vec![node as u8; relay_file.message_bytes()]);
        assert_eq!(file.read_message(7).unwrap(), None);
        [8, 7].into_iter().for_each(|node| file.write_message(node, 5, &message(node)).unwrap());
        file.answer(8, 5).unwrap();
        assert_eq!([7, 8].map(|node| file.is_answered(node, 5).unwrap()), [false, true]);
        assert!([7, 8].into_iter().all(|node| file.read_message(node).unwrap() == Some((5, message(node)))));
        file.file.write_all_at(b"half of the next", file.slot(7) + 5000).unwrap();
        assert_eq!([6, 7].map(|node| file.read_message(node).unwrap()), [None, None]);
    }
}
