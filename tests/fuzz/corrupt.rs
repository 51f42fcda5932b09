//! Puts values that no recorder would write into messages, and into the bytes of records.

use std::panic::Location;

use fastrand::Rng;
use rankscope_model::application::TaskTime;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::frame::{Axis, Frame, WorstStep};
use rankscope_model::gauge::{Gauge, OrderedF64, Sample};
use rankscope_model::machine::{Cpus, HardwareKind};
use rankscope_model::record::Record;
use rankscope_model::stall::ThreadState;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Table;

const HEADER: usize = 10;
const BATCH: [u8; 2] = [4, 0];

/// Changes a few bytes, or cuts them short.
pub fn bytes(rng: &mut Rng, bytes: &mut Vec<u8>) {
    const PIECES: [&[u8]; 8] =
        [&[], &[0], &[1], &[250], &[251, 255, 255], &[252, 255, 255, 255, 15], &[253; 9], &[255; 8]];
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=bytes.len());
        let piece = if rng.bool() { vec![rng.u8(..)] } else { PIECES[rng.usize(..8)].to_vec() };
        let removed = [piece.len(), piece.len(), 1, bytes.len()][rng.usize(..4)];
        bytes.splice(at..bytes.len().min(at + removed), piece);
    }
}

/// Spoils the payload, under its compression if it has any, and makes the length and checksum right again.
pub fn record(rng: &mut Rng, record: &mut Vec<u8>) {
    let mut payload = record.split_off(HEADER);
    if record[4..6] == BATCH && rng.u8(..8) > 0 {
        let mut plain = lz4_flex::decompress_size_prepended(&payload).unwrap();
        bytes(rng, &mut plain);
        payload = lz4_flex::compress_prepend_size(&plain);
    } else {
        bytes(rng, &mut payload);
    }
    record[6..].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    record.extend(payload);
    let checksum = crc32fast::hash(&record[4..]);
    record[..4].copy_from_slice(&checksum.to_le_bytes());
}

/// Picks some fields, by the line that names them, and spoils each everywhere or only here and there.
pub struct Corrupter {
    rng: Rng,
    salt: u64,
    one_field_in: u64,
}

impl Corrupter {
    pub fn new(rng: &mut Rng) -> Self {
        Self { salt: rng.u64(..), one_field_in: [4, 12, 30][rng.usize(..3)], rng: rng.fork() }
    }

    #[track_caller]
    fn one_of<T: Clone>(&mut self, field: &mut T, values: &[T]) {
        let place = Location::caller();
        let mut fate = Rng::with_seed(self.salt ^ u64::from(place.line() << 8 | place.column()));
        if fate.u64(..self.one_field_in) == 0 && self.rng.u8(..[1, 2, 10][fate.usize(..3)]) == 0 {
            let rng = if fate.bool() { &mut fate } else { &mut self.rng };
            *field = values[rng.usize(..values.len())].clone();
        }
    }

    #[track_caller]
    fn wide(&mut self, field: &mut u64) {
        self.one_of(field, &[0, 1, 3, 1 << 32, 1 << 53, (1 << 63) - 1, 1 << 63, u64::MAX - 1, u64::MAX]);
    }

    #[track_caller]
    fn narrow(&mut self, field: &mut u32) {
        self.one_of(field, &[0, 1, 2, 5, 7, 70_000, 1 << 24, 1 << 31, u32::MAX]);
    }

    #[track_caller]
    fn signed(&mut self, field: &mut i64) {
        self.one_of(field, &[0, -1, 2, i64::MIN, i64::MAX]);
    }

    #[track_caller]
    fn real(&mut self, field: &mut f64) {
        let ends = [f64::NAN, f64::INFINITY, -f64::INFINITY, f64::MAX, f64::MIN];
        self.one_of(field, &[ends, [0.0, -1.0, 5e-324, 1e30, 1e-30]].concat());
    }

    #[track_caller]
    fn text(&mut self, field: &mut String) {
        self.one_of(
            field,
            &["".into(), " ".into(), "ns".into(), "\x1b\u{202e}\n/..".into(), "é".repeat(600)],
        );
    }

    #[track_caller]
    fn numbers(&mut self, field: &mut Vec<u32>) {
        let few =
            [vec![], vec![0], vec![3, 1, 1], vec![u32::MAX; 3], vec![0, u32::MAX], vec![1; 9], vec![2; 70]];
        self.one_of(field, &few);
    }

    #[track_caller]
    fn cpus(&mut self, field: &mut Cpus) {
        self.numbers(&mut field.0);
    }

    pub fn message(&mut self, message: &mut Record) {
        match message {
            Record::Launch(launch) => {
                self.narrow(&mut launch.ranks);
                self.one_of(&mut launch.command, &[vec![], vec!["..".into()]]);
            }
            Record::Node(node) => {
                self.narrow(&mut node.leader);
                self.cpus(&mut node.cpus);
                self.cpus(&mut node.allowed);
                self.one_of(&mut node.objects, &[vec![]]);
                for part in &mut node.objects {
                    self.one_of(
                        &mut part.kind,
                        &[
                            HardwareKind::Cache(0),
                            HardwareKind::Cache(255),
                            HardwareKind::Numa,
                            HardwareKind::Core,
                        ],
                    );
                    self.narrow(&mut part.index);
                    self.cpus(&mut part.cpus);
                    self.wide(&mut part.bytes);
                }
            }
            Record::Placement(placement) => {
                self.narrow(&mut placement.rank);
                self.narrow(&mut placement.node);
                self.text(&mut placement.host);
                self.cpus(&mut placement.cpus);
            }
            Record::Batch(batch) => {
                self.narrow(&mut batch.rank);
                self.one_of(&mut batch.last, &[true, false]);
                batch.new_symbols.iter_mut().for_each(|symbol| self.symbol(symbol));
                batch.frames.iter_mut().for_each(|frame| self.frame(frame));
            }
            Record::Stall(stall) => {
                self.wide(&mut stall.at_ns);
                self.numbers(&mut stall.deadlocked);
                self.numbers(&mut stall.awaited);
                self.narrow(&mut stall.blocked_behind);
                for row in &mut stall.threads {
                    self.narrow(&mut row.rank);
                    self.wide(&mut row.since_ns);
                    self.one_of(
                        &mut row.current.state,
                        &[ThreadState::Computing, ThreadState::Busy, ThreadState::Finalizing],
                    );
                    self.text(&mut row.current.call);
                    self.text(&mut row.current.task);
                    self.numbers(&mut row.current.peers);
                    self.narrow(&mut row.current.peer_count);
                }
            }
            Record::Grid(place) => {
                self.narrow(&mut place.rank);
                self.numbers(&mut place.dims);
                self.numbers(&mut place.coords);
            }
            Record::NodeDevices(node) => {
                self.one_of(&mut node.switches, &[vec![], vec![String::new()], vec!["s".into(); 99]]);
                node.gpus.iter_mut().for_each(|gpu| self.cpus(&mut gpu.cpus));
            }
            Record::Network(network) => {
                for switch in &mut network.switches {
                    self.one_of(&mut switch.parent, &[None, Some(1), Some(2), Some(u32::MAX)]);
                    switch.hosts.iter_mut().for_each(|host| self.text(host));
                }
            }
            Record::Steering(panel) => {
                self.signed(&mut panel.step);
                self.wide(&mut panel.paused_until_ns);
            }
            Record::Marker(mark) => {
                self.wide(&mut mark.position);
                self.signed(&mut mark.step);
                self.text(&mut mark.text);
            }
            _ => {}
        }
    }

    fn symbol(&mut self, symbol: &mut Symbol) {
        match symbol {
            Symbol::Task { parent, name, reported } => {
                self.narrow(&mut parent.0);
                self.text(name);
                self.one_of(reported, &[true]);
            }
            Symbol::Metric(metric) => self.text(&mut metric.unit),
            Symbol::Site(site) => {
                self.text(&mut site.address.module);
                let functions = ["MPI_Bcast", "MPI_Reduce", "MPI_Recv", "MPI_Test", ""];
                self.one_of(&mut site.function, &functions.map(String::from));
            }
            Symbol::Group(members) => {
                let mut ranks = members.iter().collect();
                self.numbers(&mut ranks);
                *members = ranks.into_iter().collect();
            }
            _ => {}
        }
        self.one_of(symbol, &[Symbol::None, Symbol::Function(String::new())]);
    }

    fn frame(&mut self, Frame { range: window, data: activity }: &mut Frame) {
        self.one_of(&mut window.axis, &[Axis::Tick, Axis::Step]);
        self.wide(&mut window.start);
        self.wide(&mut window.end);
        // An empty window would end the reading.
        window.start = window.start.min(u64::MAX - 1);
        window.end = window.end.max(window.start + 1);
        self.one_of(&mut activity.span_ns.0, &[None, Some((0, 0)), Some((u64::MAX, 0)), Some((0, u64::MAX))]);
        self.wide(&mut activity.elapsed_ns);
        self.wide(&mut activity.mpi_ns);
        self.wide(&mut activity.steps.count);
        let (least, most) = (i64::MIN, i64::MAX);
        self.one_of(
            &mut activity.steps.numbers.0,
            &[None, Some((least, most)), Some((most, least)), Some((most, most))],
        );
        self.one_of(&mut activity.steps.worst.0, &[Some(WorstStep { time_ns: u64::MAX, number: least })]);
        self.one_of(
            &mut activity.steps.physical_time.0,
            &[Some(Sample { at_ns: u64::MAX, value: OrderedF64(f64::NAN) })],
        );
        self.tasks(&mut activity.tasks);
        self.gauges(&mut activity.gauges);
        for table in [&mut activity.functions, &mut activity.call_sites] {
            table.rewrite(|mut id, mut calls| {
                self.narrow(&mut id.0);
                self.wide(&mut calls.calls);
                self.wide(&mut calls.time_ns);
                self.wide(&mut calls.bytes);
                (id, calls)
            });
        }
        activity.counters.values_mut().for_each(|count| self.wide(count));
        // Few samples have threads, so some are made of the tasks.
        let mut threads = 0;
        self.one_of(&mut threads, &[1, 2, 40]);
        for (&task, &time) in activity.tasks.iter() {
            for mut thread in 0..threads {
                let (mut cpu, mut time) = (thread, time);
                self.narrow(&mut thread);
                self.narrow(&mut cpu);
                self.wide(&mut time.compute_ns);
                *activity.thread_tasks.row((thread, task)) = time;
                *activity.thread_cpus.row((thread, cpu)) = time.compute_ns;
            }
        }
        activity.traffic.rewrite(|mut link, mut volume| {
            self.one_of(&mut link.kind, &TrafficKind::ALL);
            self.one_of(
                &mut link.peer,
                &[
                    Peer::To(0),
                    Peer::To(u32::MAX),
                    Peer::From(99),
                    Peer::ToLaterMembers(SymbolId(7)),
                    Peer::ToGroup(SymbolId(1)),
                ],
            );
            self.narrow(&mut link.task.0);
            self.narrow(&mut link.site.0);
            self.wide(&mut volume.messages);
            self.wide(&mut volume.bytes);
            self.wide(&mut volume.time_ns);
            (link, volume)
        });
        activity.patches.rewrite(|mut patch, mut own| {
            self.wide(&mut patch.id);
            self.wide(&mut patch.cells);
            self.narrow(&mut patch.level);
            let unit = [OrderedF64(0.0), OrderedF64(1.0)];
            self.one_of(&mut patch.bounds, &[0, 1, 3].map(|axes| std::iter::repeat_n(unit, axes).collect()));
            for [lower, upper] in &mut patch.bounds {
                self.real(&mut lower.0);
                self.real(&mut upper.0);
            }
            self.wide(&mut own.owned_ns);
            self.wide(&mut own.steps);
            self.wide(&mut own.until_ns.0);
            self.tasks(&mut own.tasks);
            self.gauges(&mut own.gauges);
            (patch, own)
        });
    }

    fn tasks(&mut self, tasks: &mut Table<SymbolId, TaskTime>) {
        tasks.rewrite(|mut id, mut time| {
            self.narrow(&mut id.0);
            self.wide(&mut time.calls);
            self.wide(&mut time.compute_ns);
            self.wide(&mut time.mpi_ns);
            (id, time)
        });
    }

    fn gauges(&mut self, gauges: &mut Table<SymbolId, Gauge>) {
        for gauge in gauges.values_mut() {
            self.wide(&mut gauge.count);
            self.real(&mut gauge.sum);
            self.one_of(&mut gauge.bounds.0, &[None, Some((OrderedF64(f64::NAN), OrderedF64(f64::MIN)))]);
        }
    }
}
