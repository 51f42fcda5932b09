//! Damages the records of a recording: either their fields, with values that no recorder would write, or
//! their encoded bytes.

use fastrand::Rng;
use rankscope_format::events::{for_each_event, with_events};
use rankscope_model::application::TaskTime;
use rankscope_model::cells::Cells;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::frame::{Axis, Frame, WorstStep};
use rankscope_model::gauge::{Gauge, OrderedF64, Sample};
use rankscope_model::machine::{Cpus, HardwareKind};
use rankscope_model::record::Record;
use rankscope_model::samples::Activity;
use rankscope_model::stack::{Location, ModuleKey, StackFrame};
use rankscope_model::stall::ThreadState;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Table;
use rankscope_model::trace::{Dependence, Event};

/// The bytes before a record's payload: a checksum of 4 bytes, a kind of 2, and a length of 4.
const HEADER: usize = 10;

/// Replaces a few bytes, or cuts the end off.
pub(crate) fn bytes(rng: &mut Rng, bytes: &mut Vec<u8>) {
    const PIECES: [&[u8]; 8] =
        [&[], &[0], &[1], &[250], &[251, 255, 255], &[252, 255, 255, 255, 15], &[253; 9], &[255; 8]];
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=bytes.len());
        let piece = if rng.bool() { vec![rng.u8(..)] } else { PIECES[rng.usize(..8)].to_vec() };
        let removed = [piece.len(), piece.len(), 1, bytes.len()][rng.usize(..4)];
        bytes.splice(at..bytes.len().min(at + removed), piece);
    }
}

/// Damages the payload of an encoded record, mostly beneath its compression if it has any. The length and the
/// checksum are made right again, so that the reader accepts the record.
pub(crate) fn record(rng: &mut Rng, record: &mut Vec<u8>) {
    let mut payload = record.split_off(HEADER);
    // A batch and a part of an index end with an LZ4 block, which is the longest end that decompresses.
    let decompress = |at: usize| {
        let (length, block) = lz4_flex::block::uncompressed_size(&payload[at..]).ok()?;
        let plain = (1..=255 * block.len()).contains(&length).then(|| lz4_flex::decompress(block, length))?;
        Some((at, plain.ok().filter(|plain| plain.len() == length)?))
    };
    match (0..payload.len()).find_map(decompress).filter(|_| rng.u8(..4) > 0) {
        Some((at, mut plain)) => {
            bytes(rng, &mut plain);
            payload.splice(at.., lz4_flex::compress_prepend_size(&plain));
        }
        None => bytes(rng, &mut payload),
    }
    record[6..].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    record.extend(payload);
    let checksum = crc32fast::hash(&record[4..]);
    record[..4].copy_from_slice(&checksum.to_le_bytes());
}

/// Puts extreme values into the fields of records. It picks some kinds of field for the whole recording, and
/// corrupts each of those either everywhere or only here and there.
pub(crate) struct Corrupter {
    rng: Rng,
    salt: u64,
    one_field_in: u64,
}

impl Corrupter {
    pub(crate) fn new(rng: &mut Rng) -> Self {
        Self { salt: rng.u64(..), one_field_in: [4, 12, 30][rng.usize(..3)], rng: rng.fork() }
    }

    /// Perhaps replaces `field` with one of `values`. The source location of the call identifies the kind of
    /// field, and seeds the decision, so that all fields of one kind are treated alike.
    #[track_caller]
    fn one_of<T: Clone>(&mut self, field: &mut T, values: &[T]) {
        let place = std::panic::Location::caller();
        let mut field_rng = Rng::with_seed(self.salt ^ u64::from(place.line() << 8 | place.column()));
        if field_rng.u64(..self.one_field_in) == 0 && self.rng.u8(..[1, 2, 10][field_rng.usize(..3)]) == 0 {
            let rng = if field_rng.bool() { &mut field_rng } else { &mut self.rng };
            *field = values[rng.usize(..values.len())].clone();
        }
    }

    #[track_caller]
    fn extreme_u64(&mut self, field: &mut u64) {
        self.one_of(field, &[0, 1, 3, 1 << 32, 1 << 53, (1 << 63) - 1, 1 << 63, u64::MAX - 1, u64::MAX]);
    }

    #[track_caller]
    fn extreme_u32(&mut self, field: &mut u32) {
        self.one_of(field, &[0, 1, 2, 5, 7, 70_000, 1 << 24, 1 << 31, u32::MAX]);
    }

    #[track_caller]
    fn extreme_i64(&mut self, field: &mut i64) {
        self.one_of(field, &[0, -1, 2, i64::MIN, i64::MAX]);
    }

    #[track_caller]
    fn extreme_f64(&mut self, field: &mut f64) {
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

    /// Corrupts the picked fields of one record.
    pub(crate) fn record(&mut self, record: &mut Record) {
        match record {
            Record::Launch(launch) => {
                self.extreme_u32(&mut launch.ranks);
                self.one_of(&mut launch.command, &[vec![], vec!["..".into()]]);
            }
            Record::Node(node) => {
                self.extreme_u32(&mut node.leader);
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
                    self.extreme_u32(&mut part.index);
                    self.cpus(&mut part.cpus);
                    self.extreme_u64(&mut part.bytes);
                }
            }
            Record::Placement(placement) => {
                self.extreme_u32(&mut placement.rank);
                self.extreme_u32(&mut placement.node);
                self.text(&mut placement.host);
                self.cpus(&mut placement.cpus);
            }
            Record::Batch(batch) => {
                self.extreme_u32(&mut batch.rank);
                self.one_of(&mut batch.last, &[true, false]);
                batch.new_symbols.iter_mut().for_each(|symbol| self.symbol(symbol));
                batch.frames.iter_mut().for_each(|frame| self.frame(frame));
            }
            Record::Stall(stall) => {
                self.extreme_u64(&mut stall.at_ns);
                self.numbers(&mut stall.deadlocked);
                self.numbers(&mut stall.awaited);
                self.extreme_u32(&mut stall.blocked_behind);
                for row in &mut stall.threads {
                    self.extreme_u32(&mut row.rank);
                    self.extreme_u64(&mut row.since_ns);
                    self.one_of(
                        &mut row.current.state,
                        &[ThreadState::Computing, ThreadState::Busy, ThreadState::Finalizing],
                    );
                    self.text(&mut row.current.call);
                    self.text(&mut row.current.task);
                    self.numbers(&mut row.current.peers);
                    self.extreme_u32(&mut row.current.peer_count);
                }
            }
            Record::Grid(place) => {
                self.extreme_u32(&mut place.rank);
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
            Record::Steering(state) => {
                self.extreme_i64(&mut state.step);
                self.extreme_u64(&mut state.paused_until_ns);
            }
            Record::CodeNames(names) => {
                for name in names {
                    self.extreme_u64(&mut name.location.offset);
                    self.one_of(&mut name.functions, &[vec![], vec![Default::default(); 300]]);
                    name.functions.iter_mut().for_each(|line| self.text(&mut line.function));
                }
            }
            Record::Marker(mark) => {
                self.extreme_u64(&mut mark.position);
                self.extreme_i64(&mut mark.step);
                self.text(&mut mark.text);
            }
            Record::Trace(part) => {
                self.extreme_u32(&mut part.rank);
                self.extreme_u32(&mut part.thread);
                self.extreme_u64(&mut part.start_ns);
                self.extreme_u64(&mut part.origin_node_ns);
                self.extreme_u64(&mut part.clock.own_ns);
                self.extreme_u64(&mut part.clock.node_ns);
                part.end.iter_mut().for_each(|end| self.extreme_u64(&mut end.0));
                self.one_of(&mut part.wanted_steps, &[Some((2, 3)), Some((i64::MAX, i64::MIN))]);
                let mut events = Vec::new();
                for_each_event(part, |event| events.push(event)).unwrap();
                events.iter_mut().for_each(|event| self.event(event));
                *part = with_events(part.clone(), &events).unwrap();
            }
            _ => {}
        }
    }

    fn event(&mut self, event: &mut Event) {
        match event {
            Event::Call { start_ns, end_ns, site, .. } => {
                self.extreme_u64(start_ns);
                self.extreme_u64(end_ns);
                self.extreme_u32(&mut site.0);
            }
            Event::Message { peer, bytes, envelope, .. } => {
                self.one_of(peer, &[Peer::To(0), Peer::From(0), Peer::To(u32::MAX), Peer::From(70_000)]);
                self.extreme_u64(bytes);
                self.extreme_u64(&mut envelope.request);
            }
            Event::Collective { dependence, group, sequence, root, .. } => {
                self.one_of(dependence, &[Dependence::Root, Dependence::Some, Dependence::Neighbours]);
                self.extreme_u32(&mut group.0);
                self.extreme_u32(sequence);
                self.extreme_u32(root);
            }
            Event::Task { at_ns, task: symbol } | Event::Sample { at_ns, stack: symbol, .. } => {
                self.extreme_u64(at_ns);
                self.extreme_u32(&mut symbol.0);
            }
            Event::Step { at_ns, number } => {
                self.extreme_u64(at_ns);
                self.extreme_i64(number);
            }
            Event::OmpCreated { at_ns, id, parent: other, .. }
            | Event::OmpRuns { at_ns, id, finished: other } => {
                self.extreme_u64(at_ns);
                self.extreme_u64(id);
                self.extreme_u64(other);
            }
            _ => self.one_of(
                event,
                &[
                    Event::Earlier { peer: 0, sent: u64::MAX, received: 3 },
                    Event::Earlier { peer: 1, sent: 0, received: 1 << 63 },
                ],
            ),
        }
    }

    fn symbol(&mut self, symbol: &mut Symbol) {
        match symbol {
            Symbol::Task { parent, name, reported } => {
                self.extreme_u32(&mut parent.0);
                self.text(name);
                self.one_of(reported, &[true]);
            }
            Symbol::Metric(metric) => self.text(&mut metric.unit),
            Symbol::Module(module) => self.text(&mut module.path),
            Symbol::Stack { caller, frame } => {
                self.extreme_u32(&mut caller.0);
                let at = Location { module: ModuleKey(0), offset: 0 };
                self.one_of(
                    frame,
                    &[StackFrame::Call(at), StackFrame::Instruction(at), StackFrame::Mpi(String::new())],
                );
            }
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

    fn frame(&mut self, Frame { range, data }: &mut Frame) {
        self.one_of(&mut range.axis, &[Axis::Tick, Axis::Step]);
        self.extreme_u64(&mut range.start);
        self.extreme_u64(&mut range.end);
        // An empty range would end the reading.
        range.start = range.start.min(u64::MAX - 1);
        range.end = range.end.max(range.start + 1);
        self.one_of(&mut data.span_ns.0, &[None, Some((0, 0)), Some((u64::MAX, 0)), Some((0, u64::MAX))]);
        self.extreme_u64(&mut data.elapsed_ns);
        self.extreme_u64(&mut data.mpi_ns);
        self.extreme_u64(&mut data.steps.count);
        let (least, most) = (i64::MIN, i64::MAX);
        self.one_of(
            &mut data.steps.numbers.0,
            &[None, Some((least, most)), Some((most, least)), Some((most, most))],
        );
        self.one_of(&mut data.steps.worst.0, &[Some(WorstStep { time_ns: u64::MAX, number: least })]);
        self.one_of(
            &mut data.steps.physical_time.0,
            &[Some(Sample { at_ns: u64::MAX, value: OrderedF64(f64::NAN) })],
        );
        self.tasks(&mut data.tasks);
        self.gauges(&mut data.gauges);
        self.tasks(&mut data.patch_tasks);
        self.gauges(&mut data.patch_gauges);
        for table in [&mut data.functions, &mut data.call_sites] {
            table.rewrite(|mut id, mut calls| {
                self.extreme_u32(&mut id.0);
                self.extreme_u64(&mut calls.calls);
                self.extreme_u64(&mut calls.time_ns);
                self.extreme_u64(&mut calls.bytes);
                (id, calls)
            });
        }
        data.counters.values_mut().for_each(|count| self.extreme_u64(count));
        self.extreme_u64(&mut data.blocked.io_ns);
        self.extreme_u64(&mut data.blocked.idle_ns);
        data.stacks.rewrite(|mut key, mut sampled| {
            self.extreme_u32(&mut key.stack.0);
            self.extreme_u32(&mut key.thread);
            self.one_of(&mut key.activity, &[Activity::Compute, Activity::Mpi, Activity::Io, Activity::Idle]);
            self.extreme_u64(&mut sampled.count);
            self.extreme_u64(&mut sampled.time_ns);
            (key, sampled)
        });
        data.files.rewrite(|mut path, mut file| {
            self.extreme_u32(&mut path.0);
            self.extreme_u64(&mut file.written_bytes);
            self.extreme_u64(&mut file.time_ns);
            (path, file)
        });
        // Few samples have threads, so some are made of the tasks.
        let mut threads = 0;
        self.one_of(&mut threads, &[1, 2, 40]);
        for (&task, &time) in data.tasks.iter() {
            for mut thread in 0..threads {
                let (mut cpu, mut time) = (thread, time);
                self.extreme_u32(&mut thread);
                self.extreme_u32(&mut cpu);
                self.extreme_u64(&mut time.compute_ns);
                *data.thread_tasks.row((thread, task)) = time;
                *data.thread_cpus.row((thread, cpu)) = time.compute_ns;
            }
        }
        data.traffic.rewrite(|mut link, mut volume| {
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
            self.extreme_u32(&mut link.task.0);
            self.extreme_u32(&mut link.site.0);
            self.extreme_u64(&mut volume.messages);
            self.extreme_u64(&mut volume.bytes);
            self.extreme_u64(&mut volume.time_ns);
            (link, volume)
        });
        data.patches.rewrite(|mut patch, mut own| {
            self.extreme_u64(&mut patch.id);
            self.extreme_u64(&mut patch.cells);
            self.extreme_u32(&mut patch.level);
            let unit = [OrderedF64(0.0), OrderedF64(1.0)];
            self.one_of(&mut patch.bounds, &[0, 1, 3].map(|axes| std::iter::repeat_n(unit, axes).collect()));
            let mut bounds = patch.bounds.to_vec();
            for [lower, upper] in &mut bounds {
                self.extreme_f64(&mut lower.0);
                self.extreme_f64(&mut upper.0);
            }
            patch.bounds = bounds.into_iter().collect();
            self.extreme_u64(&mut own.owned_ns);
            self.extreme_u64(&mut own.steps);
            self.extreme_u64(&mut own.until_ns.0);
            (patch, own)
        });
    }

    /// Corrupts a table whose last key column is a task.
    fn tasks<K: Cells + Ord>(&mut self, tasks: &mut Table<K, TaskTime>) {
        tasks.rewrite(|key, mut time| {
            let (mut cells, mut task) = (vec![0; K::WIDTH], u32::MAX - 1);
            key.write(&mut cells);
            self.extreme_u32(&mut task);
            if task != u32::MAX - 1 {
                cells[K::WIDTH - 1] = task.into();
            }
            let id = K::read(&cells).unwrap();
            self.extreme_u64(&mut time.calls);
            self.extreme_u64(&mut time.compute_ns);
            self.extreme_u64(&mut time.mpi_ns);
            (id, time)
        });
    }

    fn gauges<K: Ord>(&mut self, gauges: &mut Table<K, Gauge>) {
        for gauge in gauges.values_mut() {
            self.extreme_u64(&mut gauge.count);
            self.extreme_f64(&mut gauge.sum);
            self.one_of(&mut gauge.bounds.0, &[None, Some((OrderedF64(f64::NAN), OrderedF64(f64::MIN)))]);
        }
    }
}
