//! Tests of what findings and comparisons say about sampled functions, on generated runs with known times.

use rankscope_analysis::compare::{Comparison, Profile};
use rankscope_analysis::text::findings;
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps};
use rankscope_model::machine::Placement;
use rankscope_model::record::{Batch, Record};
use rankscope_model::samples::{Activity, SampleKey, Sampled};
use rankscope_model::stack::{CodeName, Location, Module, ModuleKey, SourceLine, StackFrame};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Bounds;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

const STEPS: u64 = 40;
const FUNCTIONS: [&str; 2] = ["flux", "chemistry"];

/// Returns a run of three ranks that meet after each step. `samples` gives a rank's samples of each of [`FUNCTIONS`] in a
/// step, and each sample stands for `period_ns`.
fn run(period_ns: u64, samples: impl Fn(u32, u64) -> [u64; 2]) -> Run {
    let (mut run, key) = (Run::default(), ModuleKey(1));
    let locations = [0, 1].map(|offset| Location { module: key, offset });
    for rank in 0..3 {
        run.apply(Record::Placement(Placement {
            rank,
            node: 0,
            host: "node".into(),
            cpus: Default::default(),
        }));
        let mut end_ns = 0;
        let frame = |step: u64| {
            let compute_ns = |rank| samples(rank, step + 1).iter().sum::<u64>() * period_ns;
            let elapsed_ns = (0..3).map(compute_ns).max().unwrap();
            end_ns += elapsed_ns;
            let row = |(stack, count)| {
                let key = SampleKey {
                    stack: SymbolId(stack),
                    activity: Activity::Compute,
                    thread: 0,
                    task: SymbolId::NONE,
                };
                (key, Sampled { count, time_ns: count * period_ns })
            };
            let data = FrameData {
                span_ns: Bounds(Some((end_ns - elapsed_ns, end_ns))),
                elapsed_ns,
                mpi_ns: elapsed_ns - compute_ns(rank),
                steps: Steps {
                    count: 1,
                    numbers: Bounds(Some((step as i64 + 1, step as i64 + 1))),
                    ..Steps::default()
                },
                stacks: (1..).zip(samples(rank, step + 1)).filter(|row| row.1 > 0).map(row).collect(),
                ..FrameData::default()
            };
            Frame { range: StepRange { axis: Axis::Step, start: step, end: step + 1 }, data }
        };
        let stacks =
            locations.map(|at| Symbol::Stack { caller: SymbolId::NONE, frame: StackFrame::Function(at) });
        let module = Symbol::Module(Module { key, path: "/solver".into(), build_id: vec![] });
        let (new_symbols, frames) =
            (stacks.into_iter().chain([module]).collect(), (0..STEPS).map(frame).collect());
        run.apply(Record::Batch(Batch { rank, new_symbols, frames, last: true }));
    }
    let name = |(location, function): (Location, &str)| CodeName {
        location,
        functions: vec![SourceLine { function: function.into(), ..SourceLine::default() }],
        arithmetic: Default::default(),
    };
    run.apply(Record::CodeNames(locations.into_iter().zip(FUNCTIONS).map(name).collect()));
    run.apply(Record::End);
    run
}

fn headline(run: &Run) -> String {
    findings(run, &Slice::whole(run)).remove(0).message
}

#[test]
fn the_function_that_differs_is_named_and_not_the_costliest() {
    let run = run(10_000_000, |rank, _| [8, if rank == 1 { 6 } else { 0 }]);
    assert!(
        headline(&run).starts_with("Rank 1 (node) computes 1.4× the mean, in chemistry"),
        "{}",
        headline(&run)
    );
    assert!(!headline(&run).contains("since"));
}

#[test]
fn an_imbalance_that_sets_in_has_its_step() {
    let run = run(10_000_000, |rank, step| [8, if rank == 1 && step > 20 { 12 } else { 0 }]);
    assert!(
        headline(&run).starts_with("Rank 1 (node) computes 1.4× the mean, in chemistry, since step 21"),
        "{}",
        headline(&run)
    );
}

#[test]
fn a_handful_of_samples_names_no_function() {
    let run =
        run(1_000_000_000, |rank, step| [u64::from(step % 4 == 0), u64::from(rank == 1 && step % 4 == 0)]);
    assert!(
        headline(&run).starts_with("Rank 1") && !headline(&run).contains("chemistry"),
        "{}",
        headline(&run)
    );
}

#[test]
fn a_comparison_names_the_function_that_changed_unless_chance_explains_that() {
    let changed = |base: [u64; 2], other: [u64; 2]| {
        let [base, other] = [base, other].map(|samples| {
            let run = run(10_000_000, |_, _| samples);
            Profile::new("run".into(), &run, &Slice::whole(&run)).unwrap()
        });
        let comparison = Comparison::new(base, vec![other]).unwrap();
        comparison
            .contrasts
            .last()
            .unwrap()
            .function
            .as_ref()
            .map(|it| (it.name.clone(), it.base.round(), it.other.round()))
    };
    assert_eq!(changed([8, 2], [8, 5]), Some(("chemistry".into(), 2e7, 5e7)));
    assert_eq!(changed([8, 20], [8, 21]), None);
}

#[test]
fn serial_work_makes_up_for_a_light_share_of_a_thread_pool_but_not_of_an_openmp_region() {
    for (library, expected) in [("/lib/libc.so.6", vec![]), ("/lib/libgomp.so.1", vec!["thread-imbalance"])] {
        let at = |module, offset| Location { module: ModuleKey(module), offset };
        let stack = |caller, at| Symbol::Stack { caller: SymbolId(caller), frame: StackFrame::Function(at) };
        let module = |key, path: &str| {
            Symbol::Module(Module { key: ModuleKey(key), path: path.into(), build_id: vec![] })
        };
        // Stack 2 is the shared function under the library, and stack 3 is the serial function.
        let new_symbols = vec![
            stack(0, at(2, 0)),
            stack(1, at(1, 0)),
            stack(0, at(1, 1)),
            module(1, "/solver"),
            module(2, library),
        ];
        let row = |(thread, stack, count): (u32, u32, u64)| {
            let key = SampleKey {
                stack: SymbolId(stack),
                activity: Activity::Compute,
                thread,
                task: SymbolId::NONE,
            };
            (key, Sampled { count, time_ns: count * 10_000_000 })
        };
        let stacks = [(0, 2, 100), (0, 3, 500), (1000, 2, 600)].into_iter().map(row).collect();
        let elapsed_ns = 11_000_000_000;
        let data =
            FrameData { span_ns: Bounds(Some((0, elapsed_ns))), elapsed_ns, stacks, ..FrameData::default() };
        let frames = vec![Frame { range: StepRange { axis: Axis::Tick, start: 0, end: 1100 }, data }];
        let name = |(location, function): (Location, &str)| CodeName {
            location,
            functions: vec![SourceLine { function: function.into(), ..SourceLine::default() }],
            arithmetic: Default::default(),
        };
        let mut run = Run::default();
        run.apply(Record::Placement(Placement::default()));
        run.apply(Record::Batch(Batch { rank: 0, new_symbols, frames, last: true }));
        run.apply(Record::CodeNames(
            [(at(1, 0), "flux"), (at(1, 1), "chemistry"), (at(2, 0), "start")].map(name).into(),
        ));
        assert_eq!(Vec::from_iter(findings(&run, &Slice::whole(&run)).iter().map(|it| it.kind)), expected);
    }
}
