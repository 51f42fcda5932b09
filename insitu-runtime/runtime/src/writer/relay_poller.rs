//! Reads the relay file for the nodes whose way through the tree stands still. It runs on rank 0's writer thread.
//!
//! While the tree moves, it does not touch the file.

use std::io;
use std::time::{Duration, Instant};

use rankscope_format::relay_file::RelayFile;
use rankscope_log::OrLog;

use super::streams::Streams;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The slots of many nodes are read for this long at a time. The writer then has as long for its other work.
const LONGEST_POLL: Duration = Duration::from_millis(100);

pub(super) struct RelayPoller {
    file: RelayFile,
    /// For each node, the number of the last message that was read.
    last_read: Vec<u64>,
    /// The node at which the next poll begins.
    next_node: u32,
    pub(super) due: Instant,
}

impl RelayPoller {
    /// Returns `None` for a job on one node.
    pub(super) fn new(file: RelayFile) -> Option<Self> {
        (file.nodes > 1).then(|| Self {
            last_read: vec![0; file.nodes as usize],
            file,
            next_node: 0,
            due: Instant::now(),
        })
    }

    /// Polls the file if that is due, and appends the records that it completes to `records`.
    pub(super) fn work(&mut self, streams: &mut Streams, records: &mut Vec<u8>) {
        let started = Instant::now();
        if started >= self.due {
            let first = std::mem::take(&mut self.next_node);
            let nodes = Vec::from_iter(streams.held_up(started).into_iter().filter(|&node| node >= first));
            if !nodes.is_empty() {
                // A node that gets no answer keeps its records for the tree.
                self.read(&nodes, streams, records).or_log("read the relay file");
            }
            let after_rest = Instant::now() + LONGEST_POLL;
            self.due = if self.next_node > 0 { after_rest } else { after_rest.max(started + POLL_INTERVAL) };
        }
    }

    fn read(&mut self, nodes: &[u32], streams: &mut Streams, records: &mut Vec<u8>) -> io::Result<()> {
        let (file, started) = (self.file.open()?, Instant::now());
        for &node in nodes {
            if started.elapsed() > LONGEST_POLL {
                self.next_node = node;
                break;
            }
            let Some((number, message)) = file.read_message(node)? else { continue };
            if std::mem::replace(&mut self.last_read[node as usize], number) != number {
                streams.add(&message, None, records);
            }
            // A message that was answered lacks its answer if somebody has deleted the file.
            if !file.is_answered(node, number)? {
                file.answer(node, number)?;
            }
        }
        Ok(())
    }
}

impl Drop for RelayPoller {
    fn drop(&mut self) {
        self.file.remove();
    }
}
