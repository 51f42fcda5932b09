//! The definitions of an OTF2 archive: its nodes, ranks, threads, regions and communicators. OTF2 wants the IDs of each kind to
//! count from 0.
//!
//! A *region* is an MPI function or a task, which is a named, timed part of the program. A *location* is a thread.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use rankscope_analysis::threads::own_name;
use rankscope_model::rank_traffic::members;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::text::printable;
use rankscope_store::run::Run;
use rankscope_store::traces::TraceView;
use rankscope_trace::EXTERNAL;

use super::library::{Archive, UNDEFINED};

// The values of OTF2's enums.
const PARADIGM_USER: u8 = 1;
const PARADIGM_MPI: u8 = 4;
const ROLE_FUNCTION: u8 = 1;
const ROLE_CODE: u8 = 4;
const PROCESS: u8 = 1;
const CPU_THREAD: u8 = 1;
const GROUP_OF_LOCATIONS: u8 = 4;
const GROUP_OF_RANKS: u8 = 5;

/// A communicator as the archive has it.
pub(super) struct Comm {
    pub id: u32,
    /// Its members' world ranks in order, and the reverse.
    members: Vec<u32>,
    pub rank_of: HashMap<u32, u32>,
}

pub(super) struct Definitions<'a> {
    run: &'a Run,
    view: &'a TraceView,
    /// The communicators, by their numbers in the trace.
    pub comms: BTreeMap<u32, Comm>,
    /// The ID of each region, by its name and whether it is a task.
    regions: HashMap<(String, bool), u32>,
    by_symbol: HashMap<SymbolId, u32>,
}

impl<'a> Definitions<'a> {
    pub(super) fn new(run: &'a Run, view: &'a TraceView) -> Self {
        // A communicator without a traced collective has the ranks that use it. So has an intercommunicator.
        let (trace, mut users) = (&view.trace, BTreeMap::<u32, BTreeSet<u32>>::new());
        for messages in [&trace.sends, &trace.receives] {
            for first in
                messages.chunk_by(|a, b| (a.from, a.to, a.comm) == (b.from, b.to, b.comm)).map(|it| it[0])
            {
                users
                    .entry(first.comm)
                    .or_default()
                    .extend([first.from, first.to].into_iter().filter(|&rank| rank != EXTERNAL));
            }
        }
        let groups = BTreeMap::from_iter(trace.collectives.iter().map(|it| (it.comm, it.group)));
        groups.keys().for_each(|&comm| _ = users.entry(comm).or_default());
        let comms = users.into_iter().zip(0..).map(|((number, mut users), id)| {
            let known = groups.get(&number).and_then(|&group| members(&run.symbols, group));
            let mut members = Vec::from_iter(known.into_iter().flat_map(|it| it.iter()));
            members.iter().for_each(|member| _ = users.remove(member));
            members.extend(users);
            (number, Comm { id, rank_of: members.iter().copied().zip(0..).collect(), members })
        });
        Self { run, view, comms: comms.collect(), regions: HashMap::new(), by_symbol: HashMap::new() }
    }

    /// Returns the region for a task or a call site.
    pub(super) fn region(&mut self, symbol: SymbolId) -> u32 {
        let symbols = &self.run.symbols;
        *self.by_symbol.entry(symbol).or_insert_with(|| {
            let is_task = matches!(symbols.get(symbol), Symbol::Task { .. });
            let (name, next) = (
                if is_task { own_name(symbols, symbol).into() } else { symbols.name(symbol) },
                self.regions.len() as u32,
            );
            *self.regions.entry((name, is_task)).or_insert(next)
        })
    }

    /// Writes all definitions. `locations` has the rank, the thread's number and the number of events for each.
    pub(super) fn write(&self, archive: &Archive<'_>, locations: &[(u32, u32, u64)]) -> Result<()> {
        let (out, run, window, mut strings) =
            (archive.definitions()?, self.run, &self.view.summary.window_ns, HashMap::new());
        let mut string = |text: &str| match strings.get(text) {
            Some(&id) => Ok(id),
            None => {
                let id = strings.len() as u32;
                strings.insert(text.to_owned(), id);
                out.string(id, &printable(text)).map(|()| id)
            }
        };
        let started_ns = run.launch.started_unix_s.saturating_mul(1_000_000_000).saturating_add(window.start);
        out.clock(1_000_000_000, window.start, window.end - window.start + 1, started_ns)?;
        let empty = string("")?;
        out.tree_node(0, string(run.program())?, string("machine")?, UNDEFINED)?;
        let (mut nodes, mut first_locations) = (HashMap::new(), Vec::new());
        for (id, &(rank, thread, events)) in (0..).zip(locations) {
            if thread == 0 {
                let next = nodes.len() as u32 + 1;
                let node = *nodes.entry(run.node_of(rank)).or_insert(next);
                if node == next {
                    out.tree_node(node, string(run.host(rank))?, string("node")?, 0)?;
                }
                out.location_group(rank, string(&format!("MPI Rank {rank}"))?, PROCESS, node, UNDEFINED)?;
                first_locations.push(id);
            }
            out.location(id, string(&format!("Thread {thread}"))?, CPU_THREAD, events, rank)?;
        }
        for (id, (name, is_task)) in BTreeMap::from_iter(self.regions.iter().map(|(key, &id)| (id, key))) {
            let (name, (role, paradigm)) = (
                string(name)?,
                if *is_task { (ROLE_CODE, PARADIGM_USER) } else { (ROLE_FUNCTION, PARADIGM_MPI) },
            );
            out.region(id, name, name, empty, role, paradigm, 0, empty, 0, 0)?;
        }
        out.group(0, empty, GROUP_OF_LOCATIONS, PARADIGM_MPI, &first_locations)?;
        for Comm { id, members, .. } in self.comms.values() {
            let name = string(&format!("communicator {id}"))?;
            out.group(
                id + 1,
                name,
                GROUP_OF_RANKS,
                PARADIGM_MPI,
                &Vec::from_iter(members.iter().map(|&rank| rank.into())),
            )?;
            out.comm(*id, name, id + 1, UNDEFINED, 0)?;
        }
        Ok(())
    }

    /// Returns the number of ranks that the archive must have.
    pub(super) fn ranks(&self) -> u32 {
        let members = self.comms.values().flat_map(|comm| comm.members.iter().copied());
        members
            .chain(self.view.trace.threads.iter().map(|thread| thread.rank))
            .max()
            .map_or(0, |last| last.saturating_add(1))
    }
}
