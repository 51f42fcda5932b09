//! Names the ranks' call sites, each once for the job, so that the recording can be read without the program.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rankscope_model::call_site::Address;
use rankscope_model::limits::CALL_SITES;
use rankscope_model::message::Message;
use rankscope_model::stream;
use rankscope_model::symbols::Symbol;

use crate::symbolise::Symboliser;

/// Ranks may run several programs.
const MOST_SOURCES: usize = 16 * CALL_SITES;

#[derive(Default)]
pub struct Sources {
    seen: HashSet<Address>,
    symboliser: Symboliser,
    was_used: bool,
}

impl Sources {
    /// The records that name the new call sites among `records`.
    pub fn of(&mut self, records: &[u8]) -> Vec<u8> {
        let mut named = Vec::new();
        for symbol in stream::symbols_in(records) {
            if let Symbol::Site(site) = symbol
                && self.seen.len() < MOST_SOURCES
                && self.seen.insert(site.address.clone())
            {
                self.was_used = true;
                // Odd debug information must not cost the recording.
                let callers = catch_unwind(AssertUnwindSafe(|| self.symboliser.callers(&site.address)));
                if let Some(innermost) = callers.into_iter().flatten().next() {
                    let _ = stream::encode(&Message::Source(innermost), &mut named);
                }
            }
        }
        named
    }

    /// Gives back the memory of the modules, unless they were needed since the last call.
    pub fn rest(&mut self) {
        if !std::mem::take(&mut self.was_used) {
            self.symboliser = Symboliser::default();
        }
    }
}
