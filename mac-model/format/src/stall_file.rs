//! The stall file, through which ranks that have stopped making progress tell rank 0 what they wait for.
//!
//! MPI cannot carry this, because those ranks are blocked in it. The file has slots of 4 KiB: a header, then one
//! for each rank. The header holds the job's ID and the number of the latest confirmation round, in which rank 0
//! asks the ranks of a suspected deadlock to confirm that they are still in the same calls.
//!
//! The file is opened again for each use, which is when a network file system passes changes on. Any use can block
//! or raise `SIGXFSZ`, so an application's thread may only call [`StallFile::new`]. A segment is the file that one
//! launch (one start of the job) records to.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use rankscope_log::OrLog;
use rankscope_model::machine::Placement;
use rankscope_model::stall::{RankWaitState, ThreadState, Wait};
use serde::{Deserialize, Serialize};

use crate::control::random_id;
use crate::framing::{append_record, kind, split_record};
use crate::payload::{from_bytes, to_bytes};
use crate::segment::{Segment, remove_if_present};

const SLOT_BYTES: usize = 4096;
/// The position of the round number, which follows the job's ID.
const ROUND_OFFSET: u64 = 8;
/// An entry that is cut down to this and the next two limits always fits a slot.
const MAX_THREADS: usize = 8;
const MAX_COMMUNICATORS: usize = 32;
const TASK_BYTES: usize = 256;

/// A handle to one job's stall file.
#[derive(Clone, Debug, PartialEq)]
pub struct StallFile {
    /// The path of the file, next to the recording.
    pub path: PathBuf,
    /// A random number that tells the file from another job's file of the same name.
    pub job_id: u64,
}

/// What one stalled rank writes to its slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StallEntry {
    /// Where the rank runs. In a job that stalls early, this has not reached rank 0 in any other way.
    pub placement: Placement,
    /// The calls in which the rank is blocked.
    pub wait_state: RankWaitState,
    /// The last round in which the rank confirmed this state, or 0.
    pub round: u64,
}

impl StallFile {
    /// Chooses the file's name and ID, without touching the file system.
    pub fn new(segment: &Segment) -> Self {
        Self { path: segment.path().with_extension("stalls"), job_id: random_id() }
    }

    /// Creates the file with its header.
    pub fn create(&self) -> io::Result<()> {
        // A killed job may have left a file. If it cannot be removed, the exclusive create reports that.
        remove_if_present(&self.path);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&self.path)?;
        let header = [self.job_id, 0].map(u64::to_le_bytes);
        file.write_all(header.as_flattened()).inspect_err(|_| remove_if_present(&self.path))
    }

    /// Opens the file, and fails with `NotFound` if it belongs to another job.
    ///
    /// Linux's NFS client widens a write to the whole cached page or folio, which may be 64 KiB or more, and would
    /// so write stale copies of other hosts' slots. It does not with `O_DSYNC`: see `nfs_can_extend_write` in
    /// fs/nfs/write.c. That flag also makes a write report its own failure.
    fn open(&self) -> io::Result<File> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_DSYNC;
        let (file, mut job_id) =
            (File::options().read(true).write(true).custom_flags(flags).open(&self.path)?, [0; 8]);
        file.read_exact_at(&mut job_id, 0)?;
        if job_id == self.job_id.to_le_bytes() { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// Fills a rank's slot, or clears it if `entry` is `None`. `index` counts the recorded ranks from 0.
    pub fn write_entry(&self, index: u32, entry: Option<StallEntry>) -> io::Result<()> {
        let mut bytes = entry.and_then(StallEntry::encode_to_fit).unwrap_or_default();
        bytes.resize(SLOT_BYTES, 0);
        self.open()?.write_all_at(&bytes, (u64::from(index) + 1) * SLOT_BYTES as u64)
    }

    /// Asks the ranks to confirm their entries, by writing a new round number.
    pub fn begin_round(&self, round: u64) -> io::Result<()> {
        self.open()?.write_all_at(&round.to_le_bytes(), ROUND_OFFSET)
    }

    /// Returns the number of the latest round, or 0 before the first.
    pub fn round(&self) -> io::Result<u64> {
        let mut round = [0; 8];
        self.open()?.read_exact_at(&mut round, ROUND_OFFSET)?;
        Ok(u64::from_le_bytes(round))
    }

    /// Returns when the file last changed. Returns `None` while it does not exist or no entry has been written.
    pub fn changed_at(&self) -> Option<SystemTime> {
        self.open().ok()?.metadata().ok().filter(|file| file.len() > SLOT_BYTES as u64)?.modified().ok()
    }

    /// Returns the entries of the first `ranks` slots. An entry that is being written fails its checksum, and is
    /// skipped.
    pub fn read(&self, ranks: u32) -> io::Result<Vec<StallEntry>> {
        let (mut file, mut bytes) = (BufReader::with_capacity(1 << 18, self.open()?), [0; SLOT_BYTES]);
        file.seek_relative(SLOT_BYTES as i64)?;
        let mut entries = Vec::new();
        for _ in 0..ranks {
            match file.read_exact(&mut bytes) {
                Ok(()) => entries.extend(StallEntry::decode(&bytes)),
                // The file ends after the highest rank that has ever written an entry.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                Err(error) => {
                    rankscope_log::debug(format_args!("cannot read all of the stall file: {error}"));
                    break;
                }
            }
        }
        Ok(entries)
    }

    /// Removes the file, unless it belongs to another job by now.
    pub fn remove(&self) {
        self.open().and_then(|_| fs::remove_file(&self.path)).or_log("remove the stall file");
    }
}

impl StallEntry {
    fn encode(&self) -> Option<Vec<u8>> {
        let mut record = Vec::new();
        let encoded =
            to_bytes(self).and_then(|payload| append_record(kind::STALL_ENTRY, &payload, &mut record));
        encoded.or_log("encode a stall entry").map(|()| record)
    }

    /// Returns `None` for a slot that is blank or half written, both of which are normal.
    fn decode(slot: &[u8]) -> Option<Self> {
        let (kind::STALL_ENTRY, payload, _) = split_record(slot).ok()? else { return None };
        from_bytes(payload).or_log("decode a stall entry")
    }

    /// Encodes the entry, dropping detail until it fits a slot. The losses can hide a deadlock, but never
    /// produce a false one.
    fn encode_to_fit(mut self) -> Option<Vec<u8>> {
        let reductions: [fn(&mut Self); 8] = [
            |_| {},
            |entry| entry.placement.cpus.0.clear(),
            Self::shorten_task_names,
            |entry| {
                entry
                    .wait_state
                    .collective_histories
                    .iter_mut()
                    .for_each(|all| all.truncate(MAX_COMMUNICATORS))
            },
            |entry| entry.wait_state.posted_receives = None,
            Self::keep_counts_of_awaited_peers,
            |entry| entry.wait_state.message_counts = None,
            Self::drop_waits,
        ];
        reductions.into_iter().find_map(|reduce| {
            reduce(&mut self);
            self.encode().filter(|bytes| bytes.len() <= SLOT_BYTES)
        })
    }

    /// Keeps the end of the `outer/inner` name of each thread's open task (a timed region of the application).
    fn shorten_task_names(&mut self) {
        for thread in &mut self.wait_state.threads {
            let start = thread.task.ceil_char_boundary(thread.task.len().saturating_sub(TASK_BYTES));
            thread.task.drain(..start);
        }
    }

    fn keep_counts_of_awaited_peers(&mut self) {
        let awaited = |wait: &Wait| match *wait {
            Wait::Send { to: peer, .. } | Wait::Receive { from: peer, .. } => Some(peer),
            _ => None,
        };
        let state = &mut self.wait_state;
        let peers: BTreeSet<u32> = state.waits().filter_map(awaited).collect();
        let counts = peers.into_iter().map(|peer| Some((peer, state.counts_with(peer)?))).collect();
        (state.message_counts, state.omits_peers) = (counts, true);
    }

    /// Keeps at most [`MAX_THREADS`] threads, preferring those that can continue. Each waiting thread loses its
    /// list of operations and is reported as busy.
    fn drop_waits(&mut self) {
        let threads = &mut self.wait_state.threads;
        threads.sort_by_key(|thread| thread.state);
        threads.truncate(MAX_THREADS);
        for thread in threads.iter_mut().filter(|thread| !thread.waits.is_empty()) {
            (thread.state, thread.waits) = (ThreadState::Busy, Vec::new());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn entries_are_written_with_o_dsync_so_that_nfs_does_not_widen_the_write() {
        let folder = tempfile::TempDir::new().unwrap();
        let stall_file = StallFile::new(&Segment::claim(folder.path()).unwrap().0);
        stall_file.create().unwrap();
        let file = stall_file.open().unwrap();
        let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd())).unwrap();
        let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
        assert_ne!(i32::from_str_radix(flags.trim(), 8).unwrap() & libc::O_DSYNC, 0);
    }
}
