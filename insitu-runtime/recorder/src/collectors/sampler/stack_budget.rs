//! Gives stacks their symbols, within a limit on their number.
//!
//! Each frame of a stack that no earlier stack shares takes one symbol. The fuller the table is, the more often a
//! stack must be seen before it gets its symbols, so there is still room for code that turns costly late in the run.
//! Until then, its samples count for the longest part of it that has a symbol: its function, or else a caller.

use std::hash::{BuildHasher, BuildHasherDefault};

use rankscope_model::samples::{FIRST_UNNUMBERED_THREAD, SampleKey};
use rankscope_model::stack::{ModuleKey, StackFrame};
use rankscope_model::symbols::{Symbol, SymbolId};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::unwinder::Frame;
use crate::symbols;

/// The counts of the stacks that have no symbol yet are forgotten when there are this many.
const CANDIDATES: usize = 1 << 14;

pub(super) struct StackBudget {
    limit: usize,
    used: usize,
    /// How often each stack without a symbol has been seen, by its hash.
    candidates: FxHashMap<u64, u32>,
    modules: FxHashSet<ModuleKey>,
    rows: FxHashSet<SampleKey>,
}

impl StackBudget {
    pub(super) fn new(limit: usize) -> Self {
        let (candidates, modules, rows) = Default::default();
        Self { limit, used: 0, candidates, modules, rows }
    }

    /// Returns how often a frame must have been seen to get a symbol now, or `None` if there is no room for it.
    fn threshold(&self, frame: &StackFrame) -> Option<u32> {
        // Single instructions give only lines, and must leave room for functions.
        let limit = if matches!(frame, StackFrame::Instruction(_)) { self.limit * 3 / 4 } else { self.limit };
        Some(match limit.checked_div(limit.saturating_sub(self.used))?.ilog2() {
            0 => 1,
            halvings => 2 << halvings,
        })
    }

    /// Returns the symbol of the stack with these frames, outermost first, or that of an outer part of it.
    pub(super) fn symbol(&mut self, frames: Vec<Frame>) -> SymbolId {
        if self.candidates.len() >= CANDIDATES {
            self.candidates.clear();
        }
        let (mut caller, mut hash, mut is_folded) = (SymbolId::NONE, 0, false);
        for (frame, module) in frames {
            hash = BuildHasherDefault::<FxHasher>::default().hash_one((hash, &frame));
            let (threshold, symbol) = (self.threshold(&frame), Symbol::Stack { caller, frame });
            if let Some(known) = (!is_folded).then(|| symbols::find(&symbol)).flatten() {
                caller = known;
                continue;
            }
            let seen = self.candidates.entry(hash).or_default();
            *seen += 1;
            is_folded |= threshold.is_none_or(|threshold| *seen < threshold);
            if !is_folded {
                self.candidates.remove(&hash);
                module
                    .filter(|it| self.modules.insert(it.key))
                    .map(|it| symbols::fixed(Symbol::Module((*it).clone())));
                (caller, self.used) = (symbols::fixed(symbol), self.used + 1);
            }
        }
        caller
    }

    /// Returns `key`, or if the rank has too many rows, the key without its task and without the worker's number.
    pub(super) fn row(&mut self, key: SampleKey) -> SampleKey {
        if self.rows.len() < 2 * self.limit {
            self.rows.insert(key);
        }
        let thread = if key.thread == 0 { 0 } else { FIRST_UNNUMBERED_THREAD };
        if self.rows.contains(&key) { key } else { SampleKey { task: SymbolId::NONE, thread, ..key } }
    }
}

#[cfg(test)]
mod tests {
    use rankscope_model::stack::Location;

    use super::*;

    #[test]
    fn rare_stacks_fold_into_their_caller_and_a_frequent_one_still_gets_in() {
        let stack = |function| {
            let at = |offset| Location { module: ModuleKey(7), offset };
            vec![(StackFrame::Call(at(0)), None), (StackFrame::Function(at(function)), None)]
        };
        let mut budget = StackBudget::new(64);
        let rare = Vec::from_iter((1..10_000).map(|function| budget.symbol(stack(function))));
        let caller = budget.symbol(stack(0)[..1].into());
        assert_eq!((budget.used, rare.iter().filter(|&&id| id != caller).count()), (32, 31));
        let frequent = [(); 5].map(|()| budget.symbol(stack(20_000)) != caller);
        assert_eq!(frequent, [false, false, false, true, true]);
        (0..1000).for_each(|at| _ = (0..200).map(|_| budget.symbol(stack(30_000 + at))).count());
        assert_eq!(budget.used, 64);
    }
}
