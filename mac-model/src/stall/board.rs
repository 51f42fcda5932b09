//! The one file in which each rank that stands still has a page. The first page names the job.
//!
//! It is opened anew for each use, which is when a network file system passes changes on. Pages are as large
//! as its cache's, so that two hosts never write to the same one.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Posture, State};
use crate::machine::Placement;
use crate::steering::fresh_id;
use crate::stream::{self, Segment};

const PAGE_BYTES: usize = 4096;
/// What always fits a page.
const MOST_THREADS: usize = 8;
const MOST_COMMUNICATORS: usize = 32;
const TASK_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Board {
    pub path: PathBuf,
    /// Tells it from any other file that has taken its name.
    pub job: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// In a job that stalls early, this has not reached rank 0 in any other way.
    pub placement: Placement,
    pub posture: Posture,
}

impl Board {
    pub fn create(segment: &Segment) -> io::Result<Self> {
        let board = Self { path: segment.path().with_extension("stalls"), job: fresh_id() };
        // One that a killed job has left. If it stays, the exclusive create says so.
        let _ = fs::remove_file(&board.path);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&board.path)?;
        file.write_all(&board.job.to_le_bytes()).inspect_err(|_| _ = fs::remove_file(&board.path))?;
        Ok(board)
    }

    fn open(&self) -> io::Result<File> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let (file, mut job) =
            (File::options().read(true).write(true).custom_flags(flags).open(&self.path)?, [0; 8]);
        file.read_exact_at(&mut job, 0)?;
        if job == self.job.to_le_bytes() { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// Fills or clears the page of the recording's rank with this `index`.
    pub fn post(&self, index: u32, page: Option<Page>) -> io::Result<()> {
        let mut bytes = page.and_then(Page::fitted).unwrap_or_default();
        bytes.resize(PAGE_BYTES, 0);
        let file = self.open()?;
        file.write_all_at(&bytes, (u64::from(index) + 1) * PAGE_BYTES as u64)?;
        // Closing would not tell of a failure, after which the rank must try again.
        file.sync_data()
    }

    /// When a page was last posted, if any was.
    pub fn changed_at(&self) -> Option<SystemTime> {
        self.open().ok()?.metadata().ok().filter(|file| file.len() > PAGE_BYTES as u64)?.modified().ok()
    }

    /// A page that is being written fails its checksum, and is passed over like a blank one.
    pub fn read(&self, ranks: u32) -> io::Result<Vec<Page>> {
        let (mut file, mut bytes) = (BufReader::with_capacity(1 << 18, self.open()?), [0; PAGE_BYTES]);
        file.seek_relative(PAGE_BYTES as i64)?;
        let pages =
            (0..ranks).map_while(|_| file.read_exact(&mut bytes).ok().map(|()| stream::decode_page(&bytes)));
        Ok(pages.flatten().collect())
    }

    pub fn remove(&self) {
        // If it stays, it takes a little room.
        let _ = self.open().and_then(|_| fs::remove_file(&self.path));
    }
}

impl Page {
    /// Gives up detail until it fits, in ways that can hide a deadlock but never make one up.
    fn fitted(mut self) -> Option<Vec<u8>> {
        let cuts: [fn(&mut Self); 6] = [
            |_| {},
            |page| page.placement.cpus.0.clear(),
            |page| {
                for thread in &mut page.posture.threads {
                    thread.task.drain(
                        ..thread.task.ceil_char_boundary(thread.task.len().saturating_sub(TASK_BYTES)),
                    );
                }
            },
            |page| page.posture.communicators.iter_mut().for_each(|pasts| pasts.truncate(MOST_COMMUNICATORS)),
            |page| page.posture.messages = None,
            |page| {
                let threads = &mut page.posture.threads;
                threads.sort_by_key(|thread| thread.state);
                threads.truncate(MOST_THREADS);
                for thread in threads.iter_mut().filter(|thread| !thread.waits.is_empty()) {
                    (thread.state, thread.waits) = (State::Busy, Vec::new());
                }
            },
        ];
        cuts.into_iter().find_map(|cut| {
            cut(&mut self);
            stream::encode_page(&self).filter(|bytes| bytes.len() <= PAGE_BYTES)
        })
    }
}
