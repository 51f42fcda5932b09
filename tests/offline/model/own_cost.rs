//! Tests whether rankscope or another process is blamed when ranks wait for their CPUs.

use rankscope_analysis::overhead;
use rankscope_analysis::text::findings;
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange};
use rankscope_model::machine::{Cpus, Node, Placement, metrics};
use rankscope_model::record::{Batch, Record};
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol, SymbolId};
use rankscope_model::table::Bounds;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

const MS: u64 = 1_000_000;

/// Generates one second of two ranks, each bound to one of a node's `cpus` CPUs. Each waits `waited_ms` for
/// its CPU, and the renderer uses `renderer_ms` of CPU time.
fn run(cpus: u32, renderer_ms: u64, waited_ms: u64) -> Run {
    let (mut run, all) = (Run::default(), Cpus((0..cpus).collect()));
    run.apply(Record::Node(Node { cpus: all.clone(), allowed: all, ..Node::default() }));
    let counter = |name: &str| {
        let (name, unit) = (name.into(), "ns".into());
        Symbol::Metric(MetricDescriptor {
            name,
            unit,
            domain: Domain::Machine,
            merge_rule: MergeRule::Counter,
        })
    };
    for rank in 0..2 {
        run.apply(Record::Placement(Placement { rank, cpus: Cpus(vec![rank]), ..Placement::default() }));
        let mut counters = vec![
            (counter(metrics::CPU_WAIT), waited_ms),
            (counter(metrics::CPU_WAIT_COMPUTING), waited_ms),
            (rankscope_model::builtin::own_time_counter(), 10),
        ];
        counters.extend((rank == 0).then(|| (rankscope_model::builtin::renderer_cpu_counter(), renderer_ms)));
        let data = FrameData {
            span_ns: Bounds(Some((0, 1000 * MS))),
            elapsed_ns: 1000 * MS,
            mpi_ns: waited_ms * MS,
            counters: (1..).map(SymbolId).zip(counters.iter().map(|counter| counter.1 * MS)).collect(),
            ..FrameData::default()
        };
        let frames = vec![Frame { range: StepRange { axis: Axis::Tick, start: 0, end: 100 }, data }];
        let new_symbols = counters.into_iter().map(|counter| counter.0).collect();
        run.apply(Record::Batch(Batch { rank, new_symbols, frames, last: true }));
    }
    run
}

fn finding_kinds(run: &Run) -> Vec<&'static str> {
    findings(run, &Slice::whole(run)).iter().map(|finding| finding.kind).collect()
}

#[test]
fn rankscope_is_blamed_for_the_cpu_time_that_it_took_and_for_no_more() {
    let busy = run(2, 600, 300);
    assert_eq!(finding_kinds(&busy), ["rankscope-overhead"]);
    assert_eq!(findings(&busy, &Slice::whole(&busy))[0].at_stake_s, 0.6);
    assert_eq!(overhead::share(&busy.symbols, &Slice::whole(&busy)), Some(0.31));

    assert_eq!(finding_kinds(&run(2, 20, 300)), ["slow-core"], "the renderer was nearly idle");
    assert_eq!(finding_kinds(&run(3, 600, 300)), ["slow-core"], "the renderer had a CPU of its own");
    assert_eq!(finding_kinds(&run(2, 600, 0)), [""; 0], "the renderer ran while the ranks slept");
}
