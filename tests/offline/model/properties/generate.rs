//! Proptest strategies for frames and records. A frame is what one rank did over a range of steps.

use proptest::collection::vec;
use proptest::prelude::*;
use rankscope_model::application::{GridPosition, Patch, PatchStats, TaskTime};
use rankscope_model::communication::{CallStats, Peer, SizeClass, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::file_io::{BlockedTime, FileStats};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps, WorstStep};
use rankscope_model::gauge::{Gauge, OrderedF64, Sample};
use rankscope_model::machine::{Cpus, HardwareKind, HardwareObject, Node, Placement};
use rankscope_model::record::{Batch, Launch, Metadata, Record, SnapshotRequest, Warning};
use rankscope_model::samples::{Activity, SampleKey, Sampled};
use rankscope_model::stack::StackFrame;
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol, SymbolId};
use rankscope_model::table::{Bounds, Max, Merge, Table};

/// Generates symbol IDs from a range so small that the keys of different tables collide.
fn id() -> impl Strategy<Value = SymbolId> {
    (0..6_u32).prop_map(SymbolId)
}

fn amount() -> impl Strategy<Value = u64> {
    prop_oneof![0..300_u64, 0..1_u64 << 45]
}

fn table<K: Strategy<Value: Ord>, V: Strategy<Value: Merge>>(
    key: K,
    value: V,
) -> impl Strategy<Value = Table<K::Value, V::Value>> {
    vec((key, value), 0..5).prop_map(Table::from_iter)
}

/// Generates samples that are multiples of 1/8. They add up without rounding, so sums can be compared exactly.
fn gauge() -> impl Strategy<Value = Gauge> {
    (-800..800, 0..4_u64).prop_map(|(eighths, at_ns)| Gauge::from_sample(f64::from(eighths) / 8.0, at_ns))
}

fn task_time() -> impl Strategy<Value = TaskTime> {
    (amount(), amount(), amount()).prop_map(|(calls, compute_ns, mpi_ns)| TaskTime {
        calls,
        compute_ns,
        mpi_ns,
    })
}

fn traffic() -> impl Strategy<Value = Table<TrafficKey, TrafficStats>> {
    let peer = prop_oneof![
        (0..4_u32).prop_map(Peer::To),
        (0..4_u32).prop_map(Peer::From),
        id().prop_map(Peer::ToGroup),
        id().prop_map(Peer::ToLaterMembers),
        Just(Peer::ToExternal),
        Just(Peer::FromExternal),
    ];
    let key = (0..3_usize, peer, id(), id()).prop_map(|(kind, peer, task, site)| TrafficKey {
        kind: TrafficKind::ALL[kind],
        peer,
        task,
        site,
    });
    table(
        key,
        (amount(), amount(), amount()).prop_map(|(messages, bytes, time_ns)| TrafficStats {
            messages,
            bytes,
            time_ns,
        }),
    )
}

fn patches() -> impl Strategy<Value = Table<Patch, PatchStats>> {
    let patch = (0..3_u64, 0..2_u8, 1..=3_usize).prop_map(|(id, shift, axes)| Patch {
        id,
        level: 0,
        cells: 64,
        bounds: std::iter::repeat_n([OrderedF64(shift.into()), OrderedF64(2.5)], axes).collect(),
    });
    let stats = (amount(), amount(), amount()).prop_map(|(owned_ns, steps, until_ns)| PatchStats {
        owned_ns,
        steps,
        until_ns: Max(until_ns),
    });
    table(patch, stats)
}

fn steps() -> impl Strategy<Value = Steps> {
    (0..3_u64, -5..50_i64, 0..4_u64).prop_map(|(count, number, time_ns)| match count {
        0 => Steps::default(),
        _ => Steps {
            count,
            numbers: Bounds(Some((number, number + 1))),
            worst: Max(Some(WorstStep { time_ns, number })),
            physical_time: Max(Some(Sample { at_ns: time_ns, value: OrderedF64(number as f64) })),
        },
    })
}

prop_compose! {
    pub fn frame_data()(
        (start_ns, elapsed_ns, mpi_ns) in (amount(), amount(), amount()),
        steps in steps(),
        tasks in table(id(), task_time()),
        functions in table(id(), (amount(), amount(), amount()).prop_map(|(calls, time_ns, bytes)| CallStats { calls, time_ns, bytes })),
        traffic in traffic(),
        sizes in table((id(), 0..3_u8).prop_map(|(function, bits)| SizeClass { function, bits }), amount()),
        counters in table(id(), amount()),
        gauges in table(id(), gauge()),
        (patches, patch_tasks, patch_gauges) in (patches(), table((0..3_u64, id()), task_time()), table((0..3_u64, id()), gauge())),
        (thread_tasks, thread_cpus) in (table((0..3_u32, id()), task_time()), table((0..3_u32, 0..3_u32), amount())),
        (stacks, files, (io_ns, idle_ns)) in (stacks(), table(id(), file_stats()), (amount(), amount())),
    ) -> FrameData {
        let span_ns = Bounds(Some((start_ns, start_ns + elapsed_ns)));
        FrameData { span_ns, elapsed_ns, mpi_ns, steps, tasks, call_sites: Table::clone(&functions), functions, traffic, sizes, counters, gauges, patches, patch_tasks, patch_gauges, thread_tasks, thread_cpus, stacks, files, blocked: BlockedTime { io_ns, idle_ns }, ..FrameData::default() }
    }
}

pub(crate) fn frame(axis: Axis) -> impl Strategy<Value = Frame> {
    (0..3_u32, 0..64_u64, frame_data()).prop_map(move |(level, index, frame_data)| Frame {
        range: StepRange { axis, start: index << level, end: (index + 1) << level },
        data: frame_data,
    })
}

fn stacks() -> impl Strategy<Value = Table<SampleKey, Sampled>> {
    let activities = [Activity::Compute, Activity::Mpi, Activity::Io, Activity::Idle];
    let key = (id(), 0..4_usize, 0..3_u32, id()).prop_map(move |(stack, at, thread, task)| SampleKey {
        stack,
        activity: activities[at],
        thread,
        task,
    });
    table(key, (amount(), amount()).prop_map(|(count, time_ns)| Sampled { count, time_ns }))
}

fn file_stats() -> impl Strategy<Value = FileStats> {
    (amount(), amount(), amount(), amount()).prop_map(|(calls, read_bytes, written_bytes, time_ns)| {
        FileStats { calls, read_bytes, written_bytes, time_ns }
    })
}

fn text() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..8).prop_map(String::from_iter)
}

fn symbol() -> impl Strategy<Value = Symbol> {
    prop_oneof![
        (id(), text(), any::<bool>()).prop_map(|(parent, name, reported)| Symbol::Task {
            parent,
            name,
            reported
        }),
        text().prop_map(Symbol::Function),
        text().prop_map(Symbol::Name),
        (id(), text()).prop_map(|(caller, name)| Symbol::Stack { caller, frame: StackFrame::Mpi(name) }),
        (text(), text()).prop_map(|(name, unit)| Symbol::Metric(MetricDescriptor {
            name,
            unit,
            domain: Domain::Application,
            merge_rule: MergeRule::Gauge
        })),
        vec(0..9_u32, 0..6).prop_map(|ranks| Symbol::Group(ranks.into_iter().collect())),
    ]
}

pub(crate) fn record() -> impl Strategy<Value = Record> {
    let frames = vec(prop_oneof![frame(Axis::Tick), frame(Axis::Step)], 0..3);
    let batch = (0..4_u32, vec(symbol(), 0..5), frames, any::<bool>()).prop_map(
        |(rank, new_symbols, frames, last)| Record::Batch(Batch { rank, new_symbols, frames, last }),
    );
    let other = (0..8, 0..4_u32, text(), vec(0..300_u32, 0..4)).prop_map(|(kind, rank, text, numbers)| {
        let cpus = Cpus(numbers.clone());
        match kind {
            0 => Record::Launch(Launch { command: vec![text], ranks: rank, ..Launch::default() }),
            1 => {
                let objects = vec![HardwareObject {
                    kind: HardwareKind::Cache(2),
                    index: rank,
                    cpus: cpus.clone(),
                    bytes: 1 << 20,
                }];
                Record::Node(Node { leader: rank, host: text, allowed: cpus.clone(), cpus, objects })
            }
            2 => Record::Placement(Placement { rank, node: 0, host: text, cpus }),
            3 => Record::Grid(GridPosition { rank, dims: numbers.clone(), coords: numbers }),
            4 => Record::Metadata(Metadata { rank, key: text.clone(), value: text }),
            5 => Record::Snapshot(SnapshotRequest {
                name: text,
                axis: Axis::Step,
                position: rank.into(),
                step: -1,
            }),
            6 => Record::Warning(Warning { rank, cause: text.clone(), text }),
            _ => Record::End,
        }
    });
    prop_oneof![batch, other]
}
