//! The one file in which each rank that stands still has a page. The first page has the job's id, and then the
//! number of the last round of [`Confirmation`](rankscope_deadlock::Confirmation).
//!
//! It is opened anew for each use, which is when a network file system passes changes on. Any use can block, or
//! raise `SIGXFSZ`, so none is for an application's thread.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use rankscope_model::machine::Placement;
use rankscope_model::stall::{RankWaitState, ThreadState, Wait};
use serde::{Deserialize, Serialize};

use crate::Segment;
use crate::control::random_id;

const PAGE_BYTES: usize = 4096;
const ROUND_OFFSET: u64 = 8;
/// What always fits a page.
const MOST_THREADS: usize = 8;
const MOST_COMMUNICATORS: usize = 32;
const TASK_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct StallFile {
    pub path: PathBuf,
    /// Tells it from any other file that has taken its name.
    pub job_id: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StallEntry {
    /// In a job that stalls early, this has not reached rank 0 in any other way.
    pub placement: Placement,
    pub wait_state: RankWaitState,
    /// The last round in which the rank has confirmed this posture, or 0.
    pub round: u64,
}

impl StallFile {
    /// Chooses the file's name and id, without touching the file system.
    pub fn new(segment: &Segment) -> Self {
        Self { path: segment.path().with_extension("stalls"), job_id: random_id() }
    }

    pub fn create(&self) -> io::Result<()> {
        // One that a killed job has left. If it stays, the exclusive create says so.
        let _ = fs::remove_file(&self.path);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&self.path)?;
        let header = [self.job_id, 0].map(u64::to_le_bytes);
        file.write_all(header.as_flattened()).inspect_err(|_| _ = fs::remove_file(&self.path))
    }

    /// Linux's NFS client widens a write to the whole cached page or folio, which may be 64 KiB or more, and
    /// would so write stale copies of other hosts' pages. It does not with `O_DSYNC`: see `nfs_can_extend_write`
    /// in fs/nfs/write.c. That flag also makes a write report its own failure.
    fn open(&self) -> io::Result<File> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_DSYNC;
        let (file, mut job) =
            (File::options().read(true).write(true).custom_flags(flags).open(&self.path)?, [0; 8]);
        file.read_exact_at(&mut job, 0)?;
        if job == self.job_id.to_le_bytes() { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// Fills or clears the page of the recording's rank with this `index`.
    pub fn write_entry(&self, index: u32, page: Option<StallEntry>) -> io::Result<()> {
        let mut bytes = page.and_then(StallEntry::fitted).unwrap_or_default();
        bytes.resize(PAGE_BYTES, 0);
        self.open()?.write_all_at(&bytes, (u64::from(index) + 1) * PAGE_BYTES as u64)
    }

    /// Asks the ranks to confirm their pages.
    pub fn begin_round(&self, round: u64) -> io::Result<()> {
        self.open()?.write_all_at(&round.to_le_bytes(), ROUND_OFFSET)
    }

    /// 0 before the first round.
    pub fn round(&self) -> io::Result<u64> {
        let mut round = [0; 8];
        self.open()?.read_exact_at(&mut round, ROUND_OFFSET)?;
        Ok(u64::from_le_bytes(round))
    }

    /// When a page was last posted, if any was.
    pub fn changed_at(&self) -> Option<SystemTime> {
        self.open().ok()?.metadata().ok().filter(|file| file.len() > PAGE_BYTES as u64)?.modified().ok()
    }

    /// A page that is being written fails its checksum, and is passed over like a blank one.
    pub fn read(&self, ranks: u32) -> io::Result<Vec<StallEntry>> {
        let (mut file, mut bytes) = (BufReader::with_capacity(1 << 18, self.open()?), [0; PAGE_BYTES]);
        file.seek_relative(PAGE_BYTES as i64)?;
        let pages =
            (0..ranks).map_while(|_| file.read_exact(&mut bytes).ok().map(|()| crate::decode_page(&bytes)));
        Ok(pages.flatten().collect())
    }

    pub fn remove(&self) {
        // If it stays, it takes a little room.
        let _ = self.open().and_then(|_| fs::remove_file(&self.path));
    }
}

impl StallEntry {
    /// Gives up detail until it fits, in ways that can hide a deadlock but never make one up.
    fn fitted(mut self) -> Option<Vec<u8>> {
        let cuts: [fn(&mut Self); 8] = [
            |_| {},
            |page| page.placement.cpus.0.clear(),
            |page| {
                for thread in &mut page.wait_state.threads {
                    thread.task.drain(
                        ..thread.task.ceil_char_boundary(thread.task.len().saturating_sub(TASK_BYTES)),
                    );
                }
            },
            |page| {
                page.wait_state
                    .collective_histories
                    .iter_mut()
                    .for_each(|pasts| pasts.truncate(MOST_COMMUNICATORS))
            },
            |page| page.wait_state.posted_receives = None,
            |page| {
                let awaited = |wait: &Wait| match *wait {
                    Wait::Send { to: peer, .. } | Wait::Receive { from: peer, .. } => Some(peer),
                    _ => None,
                };
                let posture = &mut page.wait_state;
                let peers: BTreeSet<u32> = posture.waits().filter_map(awaited).collect();
                let tallies =
                    peers.into_iter().map(|peer| Some((peer, posture.counts_with(peer)?))).collect();
                (posture.message_counts, posture.omits_peers) = (tallies, true);
            },
            |page| page.wait_state.message_counts = None,
            |page| {
                let threads = &mut page.wait_state.threads;
                threads.sort_by_key(|thread| thread.state);
                threads.truncate(MOST_THREADS);
                for thread in threads.iter_mut().filter(|thread| !thread.waits.is_empty()) {
                    (thread.state, thread.waits) = (ThreadState::Busy, Vec::new());
                }
            },
        ];
        cuts.into_iter().find_map(|cut| {
            cut(&mut self);
            crate::encode_page(&self).filter(|bytes| bytes.len() <= PAGE_BYTES)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn pages_are_written_with_o_dsync_so_that_nfs_does_not_widen_the_write() {
        let folder = tempfile::TempDir::new().unwrap();
        let board = StallFile::new(&Segment::claim(folder.path()).unwrap().0);
        board.create().unwrap();
        let file = board.open().unwrap();
        let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd())).unwrap();
        let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
        assert_ne!(i32::from_str_radix(flags.trim(), 8).unwrap() & libc::O_DSYNC, 0);
    }
}
