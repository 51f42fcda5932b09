//! Names the ranks' call sites, each once for the job, so that the recording can be read without the program.
//! A thread does that, as large debug information can take seconds to read.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use rankscope_model::call_site::CodeAddress;
use rankscope_model::limits::CALL_SITES;
use rankscope_model::record::Record;
use rankscope_model::symbols::Symbol;
use rankscope_recorder::collectors::background_cpu::SITE_RESOLVER_THREAD;

use crate::symbolise::Symboliser;

/// Ranks may run several programs.
const MOST_SOURCES: usize = 16 * CALL_SITES;
/// How long the end of the job waits for names, and how long modules stay in memory unused.
const TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct SiteResolver {
    seen: HashSet<CodeAddress>,
    requests: Sender<CodeAddress>,
    /// One for each address: its record, or nothing.
    answers: Receiver<Vec<u8>>,
    unanswered: usize,
}

impl SiteResolver {
    /// For the writer's thread, whose CPUs and blocked signals the new one inherits.
    pub(crate) fn start() -> Self {
        let ((requests, pending), (answer, answers)) = (unbounded(), unbounded());
        // Without the thread, sites keep their offsets.
        let _ = std::thread::Builder::new()
            .name(SITE_RESOLVER_THREAD.into())
            .spawn(move || resolve_requests(&pending, &answer));
        Self { seen: HashSet::new(), requests, answers, unanswered: 0 }
    }

    /// Asks for the new call sites among `records`.
    pub(crate) fn note(&mut self, records: &[u8]) {
        for symbol in rankscope_format::symbols_in(records) {
            if let Symbol::Site(site) = symbol
                && self.seen.len() < MOST_SOURCES
                && self.seen.insert(site.address.clone())
            {
                self.unanswered += usize::from(self.requests.send(site.address).is_ok());
            }
        }
    }

    /// The records that are ready, or at the end of the job, those that soon are.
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
                    let _ = rankscope_format::encode(&Record::SourceLocation(innermost), &mut record);
                }
                let _ = answers.send(record);
            }
            Err(RecvTimeoutError::Timeout) => symboliser = Symboliser::default(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
