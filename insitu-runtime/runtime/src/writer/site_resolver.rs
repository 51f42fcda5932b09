//! Finds the function, file and line of each call site in the ranks' records, once for the whole job, so that the
//! recording can be read without the program.
//!
//! A thread of its own does that, because large debug information can take seconds to read.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use rankscope_log::OrLog;
use rankscope_model::call_site::CodeAddress;
use rankscope_model::limits::CALL_SITES;
use rankscope_model::record::Record;
use rankscope_model::symbols::Symbol;
use rankscope_recorder::collectors::background_cpu::SITE_RESOLVER_THREAD;

use crate::symbolise::Symboliser;

/// The most call sites to resolve. It exceeds one rank's limit, because ranks may run different programs.
const MOST_SOURCES: usize = 16 * CALL_SITES;
/// How long the end of the job waits for results, and how long unused debug information stays in memory.
const TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct SiteResolver {
    seen: HashSet<CodeAddress>,
    requests: Sender<CodeAddress>,
    /// One answer for each request: the encoded record, or no bytes if the address is unknown.
    answers: Receiver<Vec<u8>>,
    unanswered: usize,
}

impl SiteResolver {
    /// Starts the thread. Call it on the writer's thread, whose CPUs and blocked signals the new one inherits.
    pub(crate) fn start() -> Self {
        let ((requests, pending), (answer, answers)) = (unbounded(), unbounded());
        // Without the thread, call sites are shown as offsets.
        std::thread::Builder::new()
            .name(SITE_RESOLVER_THREAD.into())
            .spawn(move || resolve_requests(&pending, &answer))
            .or_log("start the thread that resolves call sites");
        Self { seen: HashSet::new(), requests, answers, unanswered: 0 }
    }

    /// Asks the thread to resolve the call sites in `records` that are new.
    pub(crate) fn note(&mut self, records: &[u8]) {
        for symbol in rankscope_format::outlines_in(records).flat_map(|batch| batch.new_symbols) {
            if let Symbol::Site(site) = symbol
                && self.seen.len() < MOST_SOURCES
                && self.seen.insert(site.address.clone())
            {
                self.unanswered += usize::from(self.requests.send(site.address).is_ok());
            }
        }
    }

    /// Returns the encoded records that are ready. If `is_last`, it waits a little for the rest.
    pub(crate) fn take(&mut self, is_last: bool) -> Vec<u8> {
        let deadline = Instant::now() + if is_last { TIMEOUT } else { Duration::ZERO };
        let answers: Vec<_> =
            (0..self.unanswered).map_while(|_| self.answers.recv_deadline(deadline).ok()).collect();
        self.unanswered -= answers.len();
        answers.concat()
    }
}

fn resolve_requests(pending: &Receiver<CodeAddress>, answers: &Sender<Vec<u8>>) {
    let mut symboliser = Symboliser::default();
    loop {
        match pending.recv_timeout(TIMEOUT) {
            Ok(address) => {
                let mut record = Vec::new();
                if let Some(innermost) = symboliser.callers(&address).into_iter().next() {
                    rankscope_format::encode(&Record::SourceLocation(innermost), &mut record)
                        .or_log("encode a source location");
                }
                // The receiver is gone once the job has ended.
                let _ = answers.send(record);
            }
            Err(RecvTimeoutError::Timeout) => symboliser = Symboliser::default(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
