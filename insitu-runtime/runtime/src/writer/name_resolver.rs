//! Finds the function, file and line of each address in the ranks' records, once for the whole job, so that the
//! recording can be read without the program. The addresses are those of MPI call sites and of sampled stacks.
//!
//! A thread of its own does that, because large debug information can take seconds to read. It works in rounds, and
//! frees what it has read after each.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use rankscope_log::OrLog;
use rankscope_model::call_site::CodeAddress;
use rankscope_model::limits::CALL_SITES;
use rankscope_model::record::Record;
use rankscope_model::stack::{Location, Module, ModuleKey, StackFrame};
use rankscope_model::symbols::Symbol;
use rankscope_recorder::collectors::background_cpu::NAME_RESOLVER_THREAD;

use crate::secrets::SECRETS;
use crate::symbolise::Symboliser;

/// The most call sites to resolve. It exceeds one rank's limit, because ranks may run different programs.
const MOST_SITES: usize = 16 * CALL_SITES;
const MOST_LOCATIONS: usize = 1 << 18;
/// How long the end of the job waits for results.
const TIMEOUT: Duration = Duration::from_secs(2);
/// After a round, the thread rests this many times as long as the round took. But it rests for no more than a third
/// of the job's time so far, so that the names come quickly at first.
const REST_FACTOR: u32 = 2000;
const AGE_DIVISOR: u32 = 3;
/// A new call site or function cuts the rest short, so that a killed job has its name. The rest then takes this long,
/// or a multiple of the round if that is longer.
const URGENT_REST: Duration = Duration::from_secs(2);
const URGENT_REST_FACTOR: u32 = 10;
/// The names of this many addresses make one record.
const NAMES_PER_RECORD: usize = 1024;

enum Request {
    Site(CodeAddress),
    Sampled(Arc<Module>, u64),
}

pub(crate) struct NameResolver {
    sites: HashSet<CodeAddress>,
    locations: HashSet<Location>,
    modules: HashMap<ModuleKey, Arc<Module>>,
    requests: Sender<Request>,
    /// Each answer has the number of the requests that it answers, and their encoded records.
    answers: Receiver<(usize, Vec<u8>)>,
    unanswered: usize,
    /// A message on this shortens the thread's rest, and dropping it ends all rests.
    may_rest: Option<Sender<()>>,
}

impl NameResolver {
    /// Starts the thread. Call it on the writer's thread, whose CPUs and blocked signals the new one inherits.
    pub(crate) fn start() -> Self {
        let ((requests, pending), (answer, answers), (may_rest, rest)) =
            (unbounded(), unbounded(), bounded(1));
        // Without the thread, addresses are shown as offsets.
        std::thread::Builder::new()
            .name(NAME_RESOLVER_THREAD.into())
            .spawn(move || resolve_requests(&pending, &answer, &rest))
            .or_log("start the thread that names addresses");
        let (sites, locations, modules) = Default::default();
        Self { sites, locations, modules, requests, answers, unanswered: 0, may_rest: Some(may_rest) }
    }

    /// Asks the thread to resolve the addresses in `records` that are new.
    pub(crate) fn note(&mut self, records: &[u8]) {
        for symbol in rankscope_format::outlines_in(records).flat_map(|batch| batch.new_symbols) {
            let is_line = matches!(symbol, Symbol::Stack { frame: StackFrame::Instruction(_), .. });
            let is_sent = self.request_for(symbol).is_some_and(|request| self.requests.send(request).is_ok());
            self.unanswered += usize::from(is_sent);
            if let Some(may_rest) = self.may_rest.as_ref().filter(|_| is_sent && !is_line) {
                // One message that waits is enough.
                let _ = may_rest.try_send(());
            }
        }
    }

    fn request_for(&mut self, symbol: Symbol) -> Option<Request> {
        match symbol {
            Symbol::Site(site) => (self.sites.len() < MOST_SITES && self.sites.insert(site.address.clone()))
                .then_some(Request::Site(site.address)),
            Symbol::Module(module) => {
                self.modules.entry(module.key).or_insert_with(|| module.into());
                None
            }
            Symbol::Stack { frame, .. } => {
                let at = frame
                    .location()
                    .filter(|&at| self.locations.len() < MOST_LOCATIONS && self.locations.insert(at))?;
                Some(Request::Sampled(self.modules.get(&at.module)?.clone(), at.offset))
            }
            _ => None,
        }
    }

    /// Returns the encoded records that are ready. If `is_last`, it waits a little for the rest.
    pub(crate) fn take(&mut self, is_last: bool) -> Vec<u8> {
        self.may_rest.take_if(|_| is_last);
        let (deadline, mut records) =
            (Instant::now() + if is_last { TIMEOUT } else { Duration::ZERO }, Vec::new());
        while self.unanswered > 0
            && let Ok((count, answer)) = self.answers.recv_deadline(deadline)
        {
            self.unanswered -= count;
            records.extend(answer);
        }
        records
    }
}

fn resolve_requests(pending: &Receiver<Request>, answers: &Sender<(usize, Vec<u8>)>, rest: &Receiver<()>) {
    let job_started = Instant::now();
    while let Ok(first) = pending.recv() {
        let (started, mut symboliser) = (Instant::now(), Symboliser::for_any_rank());
        rest.try_iter().for_each(drop);
        let mut round = [first].into_iter().chain(pending.try_iter()).peekable();
        while round.peek().is_some() {
            let requests = Vec::from_iter(round.by_ref().take(NAMES_PER_RECORD));
            // The receiver is gone once the job has ended.
            let _ = answers.send((requests.len(), resolve(&mut symboliser, &requests)));
        }
        drop(symboliser);
        let (took, ended) = (started.elapsed(), Instant::now());
        let mut until = ended + (took * REST_FACTOR).min(job_started.elapsed() / AGE_DIVISOR);
        while rest.recv_deadline(until).is_ok() {
            until = until.min(ended + URGENT_REST.max(took * URGENT_REST_FACTOR));
        }
    }
}

/// Returns the encoded records that answer `requests`. An address that is unknown has none.
fn resolve(symboliser: &mut Symboliser, requests: &[Request]) -> Vec<u8> {
    let (mut records, mut names, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
    for request in requests {
        match request {
            Request::Site(address) => {
                records.extend(symboliser.callers(address).into_iter().next().map(Record::SourceLocation))
            }
            Request::Sampled(module, offset) => names.extend(symboliser.describe(module, *offset)),
        }
    }
    // Neighbouring addresses have the same names, which then compress well.
    names.sort_by_key(|name| name.location);
    records.extend((!names.is_empty()).then_some(Record::CodeNames(names)));
    for mut record in records {
        SECRETS.mask_record(&mut record);
        rankscope_format::encode(&record, &mut bytes).or_log("encode names");
    }
    bytes
}
