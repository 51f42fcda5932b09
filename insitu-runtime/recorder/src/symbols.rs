//! This rank's symbol table, which gives an ID to each task, metric, MPI function, call site and group of ranks.
//!
//! Frames hold only the IDs, and each batch of frames carries the symbols that are new since the last. The kinds of
//! symbol of which the application could create any number are limited in number.
//!
//! A *task* is a named, timed region of the program. A *frame* is what the rank did over a range of steps or of
//! time.

use std::sync::{LazyLock, Mutex};

use rankscope_model::communication::Members;
use rankscope_model::limits::{NAME_BYTES, NAMES};
use rankscope_model::machine::metrics;
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol, SymbolId, Symbols};

use crate::guard::{lock, warn};

#[derive(Default)]
struct Names {
    symbols: Symbols,
    /// How many symbols have been sent in batches, not counting [`SymbolId::NONE`].
    sent: usize,
    /// How many symbols there are of each [`Limited`] kind.
    counts: [usize; 4],
}

static TABLE: LazyLock<Mutex<Names>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy)]
enum Limited {
    Tasks,
    Metrics,
    Groups,
    KeyNames,
}

/// Returns the symbol's ID, or warns and returns `None` if it is new and its kind has reached the limit.
fn limited(kind: Limited, symbol: Symbol) -> Option<SymbolId> {
    let mut names = lock(&TABLE);
    if let Some(id) = names.symbols.find(&symbol) {
        return Some(id);
    }
    if names.counts[kind as usize] == NAMES {
        warn_of_too_many(kind);
        return None;
    }
    names.counts[kind as usize] += 1;
    Some(names.symbols.intern(symbol))
}

fn warn_of_too_many(kind: Limited) {
    let (cause, fate) = match kind {
        Limited::Tasks => ("tasks", "the rest are counted under “other”"),
        Limited::Metrics => ("metrics", "the rest are left out"),
        Limited::KeyNames => ("keys of collected tables", "the rest are counted under “other”"),
        Limited::Groups => (
            "communicators of different members",
            "collectives on the rest are missing from the traffic between ranks",
        ),
    };
    warn(cause, || format!("more than {NAMES} {cause} were named; {fate}"));
}

pub(crate) fn warn_of_too_many_tasks() {
    warn_of_too_many(Limited::Tasks);
}

/// Returns the ID of a symbol that needs no limit here, such as one of rankscope's own metrics.
pub(crate) fn fixed(symbol: Symbol) -> SymbolId {
    lock(&TABLE).symbols.intern(symbol)
}

/// Returns the ID of a symbol that has been added before.
pub(crate) fn find(symbol: &Symbol) -> Option<SymbolId> {
    lock(&TABLE).symbols.find(symbol)
}

/// Returns the ID of the task `name` inside `parent`. `reported` marks a duration that the application measured.
pub(crate) fn task(parent: SymbolId, name: &str, reported: bool) -> Option<SymbolId> {
    limited(Limited::Tasks, Symbol::Task { parent, name: name.into(), reported })
}

/// Returns the ID of the task that stands for all tasks past the limit.
pub(crate) fn other_task(reported: bool) -> SymbolId {
    fixed(Symbol::Task { parent: SymbolId::NONE, name: "other".into(), reported })
}

pub(crate) fn metric(name: &str, unit: &str) -> Option<SymbolId> {
    let (domain, merging) = (Domain::Application, MergeRule::Gauge);
    limited(
        Limited::Metrics,
        Symbol::Metric(MetricDescriptor {
            name: name.into(),
            unit: unit.into(),
            domain,
            merge_rule: merging,
        }),
    )
}

/// Returns the ID of a name in the key of a collector's table, or of "other" past the limit.
pub(crate) fn key_name(name: &str) -> SymbolId {
    let name = name[..name.floor_char_boundary(NAME_BYTES)].into();
    limited(Limited::KeyNames, Symbol::Name(name)).unwrap_or_else(|| fixed(Symbol::Name("other".into())))
}

/// Returns the counter of the time that rankscope takes on the application's threads.
pub(crate) fn overhead_counter() -> SymbolId {
    static ID: LazyLock<SymbolId> = LazyLock::new(|| fixed(rankscope_model::builtin::own_time_counter()));
    *ID
}

/// Returns the counter of the compute time that was spent waiting for a CPU.
pub(crate) fn cpu_wait_counter() -> SymbolId {
    let (name, unit) = (metrics::CPU_WAIT_COMPUTING.into(), "ns".into());
    fixed(Symbol::Metric(MetricDescriptor {
        name,
        unit,
        domain: Domain::Machine,
        merge_rule: MergeRule::Counter,
    }))
}

/// Returns the counter of the calls of `task` that were not timed.
pub(crate) fn untimed_calls(task: SymbolId) -> SymbolId {
    let symbols = &mut lock(&TABLE).symbols;
    symbols.intern(rankscope_model::builtin::untimed_counter(&symbols.name(task)))
}

/// Returns a symbol's full name.
pub fn name(id: SymbolId) -> String {
    lock(&TABLE).symbols.name(id)
}

/// Returns the ID of a group of ranks, or [`SymbolId::NONE`] if there are too many groups.
pub fn group(members: Members) -> SymbolId {
    limited(Limited::Groups, Symbol::Group(members)).unwrap_or(SymbolId::NONE)
}

/// Returns the symbols that no batch has carried yet, and marks them as sent.
pub fn take_new() -> Vec<Symbol> {
    let mut names = lock(&TABLE);
    let new = names.symbols.all()[names.sent + 1..].to_vec();
    names.sent += new.len();
    new
}
