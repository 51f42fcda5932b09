//! Finds who calls MPI, from the stacks that were sampled inside MPI calls.
//!
//! A *call site* is the place from which an MPI function is called. In many programs that is always the same wrapper,
//! in a *layer* such as PETSc, OpenFOAM's Pstream or mpi4py, and only the callers above it tell the calls apart.

use std::cmp::Reverse;

use rankscope_model::function_kind::FunctionKind;
use rankscope_model::functions::{FunctionId, Functions, Place};
use rankscope_model::samples::{Activity, Sampled};
use rankscope_model::stack::{Placeholder, StackFrame};
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_model::table::Merge;
use rustc_hash::FxHashMap;

use super::Stacks;

/// The costliest stack of each call site that has samples.
#[derive(Default)]
pub struct Callers(FxHashMap<SymbolId, SymbolId>);

impl Callers {
    /// Matches the stacks to the call sites, by their return addresses.
    pub fn new(symbols: &Symbols, stacks: &Stacks) -> Self {
        let (mut paths, mut sites) = (FxHashMap::default(), FxHashMap::default());
        for (id, symbol) in (0..).map(SymbolId).zip(symbols.all()) {
            match symbol {
                Symbol::Module(module) => _ = paths.insert(module.key, module.path.as_str()),
                Symbol::Site(site) => {
                    _ = sites.insert((&*site.function, &*site.address.module, site.address.offset), id)
                }
                _ => {}
            }
        }
        let site_and_caller = |stack| {
            let Symbol::Stack { caller, frame: StackFrame::Mpi(function) } = symbols.get(stack) else {
                return None;
            };
            let Symbol::Stack { frame: StackFrame::Call(at), .. } = symbols.get(*caller) else { return None };
            Some((*sites.get(&(function, *paths.get(&at.module)?, at.offset))?, *caller))
        };
        let mut rows = Vec::from_iter(stacks.iter().filter(|(key, _)| key.activity == Activity::Mpi));
        rows.sort_by_key(|(_, sampled)| sampled.time_ns);
        Self(rows.into_iter().filter_map(|(key, _)| site_and_caller(key.stack)).collect())
    }

    /// Returns the functions on the costliest path to a call site, innermost first. It is empty without samples.
    pub fn path<'a>(
        &self,
        functions: &'a Functions,
        site: SymbolId,
    ) -> impl Iterator<Item = &'a Place> + Clone + use<'a> {
        let places = functions.places(self.0.get(&site).map_or(0, |stack| stack.0));
        places.filter(|place| place.function != Placeholder::Cut.into())
    }

    /// Returns the program's own function that calls the site most, if the site is in a layer.
    pub fn above_layer<'a>(&self, functions: &'a Functions, site: SymbolId) -> Option<&'a Place> {
        above_layer(functions, self.path(functions, site))
    }
}

/// Returns the first of `places` that is the program's own, unless that is the very first.
fn above_layer<'a>(functions: &Functions, mut places: impl Iterator<Item = &'a Place>) -> Option<&'a Place> {
    places.next().filter(|site| functions.get(site.function).kind != FunctionKind::Program)?;
    places.find(|place| {
        let function = functions.get(place.function);
        function.kind == FunctionKind::Program && function.is_named()
    })
}

/// The sampled time in one MPI function, when it is called through a layer from one line of the program.
pub struct MpiCaller<'a> {
    /// The MPI function.
    pub mpi: FunctionId,
    /// The program's function, and its line.
    pub caller: &'a Place,
    /// The samples of all ranks.
    pub sampled: Sampled,
}

/// Returns the program's callers of MPI through a layer, costliest first.
pub fn mpi_callers<'a>(functions: &'a Functions, stacks: &Stacks) -> Vec<MpiCaller<'a>> {
    let mut callers: std::collections::BTreeMap<_, MpiCaller<'a>> = Default::default();
    for (key, sampled) in stacks.iter().filter(|(key, _)| key.activity == Activity::Mpi) {
        let mpi = key.innermost(functions);
        let places = functions.places(key.stack.0).skip_while(|place| place.function == mpi);
        if let Some(caller) = above_layer(functions, places) {
            let entry = callers.entry((mpi, caller.function, &caller.line));
            entry.or_insert(MpiCaller { mpi, caller, sampled: Sampled::default() }).sampled.merge(sampled);
        }
    }
    let mut callers = Vec::from_iter(callers.into_values());
    callers.sort_by_key(|caller| Reverse(caller.sampled.time_ns));
    callers
}
