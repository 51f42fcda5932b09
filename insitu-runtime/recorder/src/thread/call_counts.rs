//! One thread's counts of MPI calls, in one table.
//!
//! A row counts the calls, bytes and time of one kind of [`Transfer`], from one call site and in one task (a named,
//! timed region of the program). Most calls thus add to one row. The totals by function, site, peer and size are
//! derived later, on the helper thread. No MPI handle is part of a key, so a handle that MPI reuses cannot lead to
//! a stale row.

use rankscope_lock_free::counter_table::{self, Key, Row};
use rankscope_model::call_site::CallSite;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::limits::{CALL_SITES, RANKS};
use rankscope_model::symbols::{Symbol, SymbolId};
use rustc_hash::FxHashMap;

use crate::code_address::locate;
use crate::guard::warn;
use crate::host::Host;
use crate::mpi_function::{Caller, FUNCTION_BITS, FunctionIndex, MpiFunction};
use crate::symbols;

// The first word of a key has, from its lowest bit: whether the row counts calls, the kind of traffic plus 1 or 0 for
// no message, the variant of the peer, the function, and the caller's address.
const KIND_SHIFT: u32 = 1;
const VARIANT_SHIFT: u32 = KIND_SHIFT + 2;
const FUNCTION_SHIFT: u32 = VARIANT_SHIFT + 3;
const CALLER_SHIFT: u32 = FUNCTION_SHIFT + FUNCTION_BITS;
// The second word has the peer's rank or group, the function that gets the payload or 0 for no payload, the number
// of bits in the payload's size, and the task. The limits on names keep the task's ID within the 23 bits that are left.
const PAYLOAD_SHIFT: u32 = RANKS.ilog2();
const SIZE_SHIFT: u32 = PAYLOAD_SHIFT + FUNCTION_BITS;
const TASK_SHIFT: u32 = SIZE_SHIFT + 7;

/// Returns the bits `start..end` of `word`.
#[inline(always)]
fn field(word: u64, start: u32, end: u32) -> u64 {
    word >> start & ((1 << (end - start)) - 1)
}

/// Data that a call has moved: a message to or from a peer, a payload that is credited to a function, or both. The
/// default value stands for no data.
#[derive(Clone, Copy, Default)]
pub(crate) struct Transfer {
    /// The parts of a row's key that describe the data.
    key: Key,
    pub bytes: u64,
}

impl Transfer {
    #[inline(always)]
    pub(crate) fn payload(function: FunctionIndex, bytes: u64) -> Self {
        let size_bits = u64::from(u64::BITS - bytes.leading_zeros());
        Self { key: [0, function.to_bits() << PAYLOAD_SHIFT | size_bits << SIZE_SHIFT], bytes }
    }

    /// Makes this transfer a message too.
    #[inline(always)]
    pub(crate) fn with_message(self, kind: TrafficKind, peer: Peer, bytes: u64) -> Self {
        let (variant, other) = peer.to_parts();
        let first = (kind as u64 + 1) << KIND_SHIFT | u64::from(variant) << VARIANT_SHIFT;
        Self { key: [first, self.key[1] | u64::from(other)], bytes }
    }

    #[inline(always)]
    pub(crate) fn is_none(&self) -> bool {
        self.key[0] | self.key[1] == 0
    }

    #[inline(always)]
    pub(crate) fn is_message(&self) -> bool {
        self.key[0] != 0
    }
}

/// Says what a row has counted.
#[derive(Clone, Copy)]
pub(crate) struct CallLabel {
    key: Key,
    pub site: SymbolId,
}

impl CallLabel {
    /// Whether the row counts calls. A call with several transfers counts in the row of its last.
    pub(crate) fn counts_calls(&self) -> bool {
        self.key[0] & 1 == 1
    }

    pub(crate) fn function(&self) -> SymbolId {
        FunctionIndex::from_bits(self.key[0] >> FUNCTION_SHIFT).symbol()
    }

    pub(crate) fn task(&self) -> SymbolId {
        SymbolId((self.key[1] >> TASK_SHIFT) as u32)
    }

    /// Returns the kind of traffic and the peer, if the row counts messages.
    pub(crate) fn message(&self) -> Option<(TrafficKind, Peer)> {
        let kind = TrafficKind::ALL[field(self.key[0], KIND_SHIFT, VARIANT_SHIFT).checked_sub(1)? as usize];
        let variant = field(self.key[0], VARIANT_SHIFT, FUNCTION_SHIFT) as u8;
        Some((kind, Peer::from_parts(variant, field(self.key[1], 0, PAYLOAD_SHIFT) as u32)?))
    }

    /// Returns the function that gets the bytes, and the number of bits in their size, if the row counts payloads.
    pub(crate) fn payload(&self) -> Option<(SymbolId, u8)> {
        let function = Some(field(self.key[1], PAYLOAD_SHIFT, SIZE_SHIFT)).filter(|&bits| bits != 0)?;
        Some((FunctionIndex::from_bits(function).symbol(), field(self.key[1], SIZE_SHIFT, TASK_SHIFT) as u8))
    }
}

/// Where a call was made.
#[derive(Clone, Copy)]
pub(crate) struct CallContext {
    pub function: &'static MpiFunction,
    pub caller: Caller,
    pub task: SymbolId,
}

/// The side of the table that the thread counts in. The columns are the number of transfers, their bytes and time.
pub(crate) struct CallCounts {
    table: counter_table::Writer<CallLabel>,
    /// The symbol of each call site. One address can call several functions through a pointer.
    sites: FxHashMap<(FunctionIndex, Caller), SymbolId>,
}

impl CallCounts {
    pub(crate) fn new() -> (Self, counter_table::Reader<CallLabel>) {
        let (table, reader) = counter_table::new();
        (Self { table, sites: FxHashMap::default() }, reader)
    }

    /// Counts a transfer with its share of the call's time. If it `is_last`, that counts the call too.
    #[inline(always)]
    pub(crate) fn add<H: Host>(&mut self, call: CallContext, transfer: Transfer, ns: u64, is_last: bool) {
        let site = (call.caller as u64) << CALLER_SHIFT | call.function.index().to_bits() << FUNCTION_SHIFT;
        let [first, second] = [
            site | transfer.key[0] | u64::from(is_last),
            transfer.key[1] | u64::from(call.task.0) << TASK_SHIFT,
        ];
        let [count, bytes, time_ns] = match self.table.find([first, second]) {
            Some(row) => row,
            None => self.add_row::<H>(first, second, call.function, call.caller),
        };
        count.add(1);
        bytes.add(transfer.bytes);
        time_ns.add(ns);
    }

    /// The key comes as two words, so that the hot path need not put it in memory.
    #[cold]
    fn add_row<H: Host>(&mut self, first: u64, second: u64, function: &MpiFunction, caller: Caller) -> &Row {
        let label = CallLabel { key: [first, second], site: self.site(function, caller) };
        self.table.add(label.key, label, H::now_ns())
    }

    /// Works as [`Self::site`] does, and is quick for a site that has been used before.
    #[inline(always)]
    pub(crate) fn known_site(&mut self, function: &MpiFunction, caller: Caller) -> SymbolId {
        self.sites.get(&(function.index(), caller)).copied().unwrap_or_else(|| self.site(function, caller))
    }

    /// Returns the symbol of a call site. Past the limit on sites, each function gets one more, unnamed site.
    #[cold]
    pub(super) fn site(&mut self, function: &MpiFunction, caller: Caller) -> SymbolId {
        let key = (function.index(), caller);
        if caller != 0 && self.sites.len() >= CALL_SITES && !self.sites.contains_key(&key) {
            warn("call sites", || {
                format!("MPI is called from more than {CALL_SITES} places; the rest go unnamed")
            });
            return self.site(function, 0);
        }
        *self.sites.entry(key).or_insert_with(|| {
            function.symbol();
            symbols::fixed(Symbol::Site(CallSite { function: function.name.into(), address: locate(caller) }))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    struct StoppedClock;

    impl Host for StoppedClock {
        fn now_ns() -> u64 {
            0
        }

        fn read_cost_ns() -> u64 {
            0
        }

        fn close_due_ticks(_: u64) {}

        fn begin_mpi_call(_: &MpiFunction, _: Caller, _: u64) {}

        fn progress_if_due(_: u64) {}

        fn cut_for_trace(_: u64) {}
    }

    static SEND: MpiFunction = MpiFunction::new(1, "MPI_Send");
    static RECV: MpiFunction = MpiFunction::new(1023, "MPI_Recv");

    #[test]
    fn past_the_limit_every_call_still_counts_under_its_function() {
        let ((mut counts, mut reader), code) = (CallCounts::new(), locate as *const () as Caller);
        for caller in (code..code + CALL_SITES).chain(code..code + CALL_SITES) {
            for function in [&SEND, &RECV] {
                let call = CallContext { function, caller, task: SymbolId::NONE };
                counts.add::<StoppedClock>(call, Transfer::default(), 0, true);
            }
        }
        assert_eq!(counts.sites.len(), CALL_SITES + 2);
        let mut calls = BTreeMap::new();
        reader.collect(|label, [count, ..]| *calls.entry(label.function()).or_default() += count);
        assert_eq!(calls, [&SEND, &RECV].map(|it| (it.symbol(), 2 * CALL_SITES as u64)).into());
    }

    #[test]
    fn the_extremes_of_every_field_stay_apart_and_come_back() {
        let (mut counts, mut reader) = CallCounts::new();
        let peers =
            [Peer::To(0), Peer::From(RANKS - 1), Peer::ToLaterMembers(SymbolId(7)), Peer::FromExternal];
        let mut expected = Vec::new();
        for (task, kind) in
            [0, (1 << 23) - 1].into_iter().flat_map(|it| TrafficKind::ALL.map(|kind| (it, kind)))
        {
            for (peer, (bytes, bits)) in peers.into_iter().flat_map(|it| [(it, (0, 0)), (it, (u64::MAX, 64))])
            {
                let call = CallContext { function: &SEND, caller: 0, task: SymbolId(task) };
                let transfer = Transfer::payload(RECV.index(), bytes).with_message(kind, peer, bytes);
                counts.add::<StoppedClock>(call, transfer, 5, false);
                expected.push((
                    SymbolId(task),
                    Some((kind, peer)),
                    Some((RECV.symbol(), bits)),
                    [1, bytes, 5],
                ));
            }
        }
        let mut rows = Vec::new();
        reader.collect(|label, counts| rows.push((label.task(), label.message(), label.payload(), counts)));
        assert_eq!(rows, expected);
    }
}
