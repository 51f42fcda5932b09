//! Property tests that a table of any shape keeps its totals when it is merged, stored, compacted and indexed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rankscope_format::{CompactionPlan, Compactor, OpenSegment, Segment};
use rankscope_model::cells::{self, Cells};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange};
use rankscope_model::gauge::Gauge;
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::schema::{Entity, KeyKind, Rule, Schema, Shape};
use rankscope_model::symbols::{Domain, Symbol, SymbolId};
use rankscope_model::table::total;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_store::{Progress, Reader};
use rankscope_tests::write_recording;

/// The table's symbol. The three symbols before it are the names that its keys use.
const TABLE: SymbolId = SymbolId(4);

/// A row's keys, and one number for each value column. For a gauge, that is its one sample.
type Row = (Vec<u64>, Vec<u64>);

/// Generates a shape, and the rows of each of some frames.
fn tables() -> impl Strategy<Value = (Shape, Vec<Vec<Row>>)> {
    let entities =
        [Entity::Rank, Entity::Thread, Entity::Cpu, Entity::Gpu, Entity::Patch].map(KeyKind::Entity);
    let kinds = [&[KeyKind::Number, KeyKind::Real, KeyKind::Symbol][..], &entities].concat();
    let rules = select(vec![Rule::Sum, Rule::Max, Rule::Latest, Rule::Gauge]);
    (vec(select(kinds), 0..5), vec(rules, 1..5)).prop_flat_map(|(keys, rules)| {
        let row = (vec(1..4_u64, keys.len()), vec(prop_oneof![0..9_u64, 0..1_u64 << 40], rules.len()));
        (Just(Shape { keys, rules }), vec(vec(row, 0..4), 1..40))
    })
}

fn frame_data(shape: &Shape, rows: &[Row]) -> FrameData {
    let (mut data, mut cells) = (FrameData::default(), Vec::new());
    for (keys, values) in rows {
        cells.extend(keys);
        for (&value, &rule) in values.iter().zip(&shape.rules) {
            match rule {
                Rule::Gauge => cells::push(&Gauge::from_sample(value as f64, value), &mut cells),
                _ => cells.push(value),
            }
        }
    }
    data.add_collected_rows(TABLE, &Arc::new(shape.clone()), &cells).unwrap();
    data
}

/// Returns the cells that the sum of `frames` must have. They are worked out without the code under test.
fn expected_cells(shape: &Shape, frames: &[Vec<Row>]) -> Vec<u64> {
    let mut by_key: BTreeMap<&[u64], Vec<&[u64]>> = BTreeMap::new();
    frames.iter().flatten().for_each(|(keys, values)| by_key.entry(keys).or_default().push(values));
    let mut cells = Vec::new();
    for (keys, rows) in by_key {
        cells.extend(keys);
        for (column, rule) in shape.rules.iter().enumerate() {
            let values = || rows.iter().map(|row| row[column]);
            let (sum, min, max) = (values().sum(), values().min().unwrap(), values().max().unwrap());
            let real = |value: u64| (value as f64).to_bits();
            match rule {
                Rule::Sum => cells.push(sum),
                Rule::Max | Rule::Latest => cells.push(max),
                Rule::Gauge => {
                    cells.extend([rows.len() as u64, real(sum), real(min), real(max), max, real(max)])
                }
            }
        }
    }
    cells
}

fn cells_of(data: &FrameData) -> Vec<u64> {
    let mut cells = Vec::new();
    data.tables().for_each(|(_, _, table)| table.write_rows(&mut cells));
    cells
}

proptest! {
    #![proptest_config(crate::model::properties::seeded())]

    #[test]
    fn merging_in_either_order_keeps_the_totals((shape, frames) in tables()) {
        let parts: Vec<_> = frames.iter().map(|rows| frame_data(&shape, rows)).collect();
        prop_assert_eq!(cells_of(&total(&parts)), expected_cells(&shape, &frames));
        prop_assert_eq!(cells_of(&total(parts.iter().rev())), expected_cells(&shape, &frames));
    }

    #[test]
    fn compaction_and_the_index_keep_the_totals((shape, frames) in tables(), budget in 0..2000_u64, tail in 0..500_u64) {
        let schema = Schema { shape: shape.clone(), ..Schema::new("any", Domain::Machine) };
        let symbols = ["a", "b", "c"].map(|name| Symbol::Name(name.into())).into_iter().chain([Symbol::Table(schema.into())]);
        let first = Batch { new_symbols: symbols.collect(), ..Batch::default() };
        let batches = (0..).zip(&frames).map(|(start, rows)| {
            let frame = Frame { range: StepRange { axis: Axis::Tick, start, end: start + 1 }, data: frame_data(&shape, rows) };
            Batch { frames: vec![frame], ..Batch::default() }
        });
        let (folder, launch) = (tempfile::TempDir::new().unwrap(), Launch { ranks: 1, ..Launch::default() });
        let batches = [first].into_iter().chain(batches).map(Record::Batch);
        write_recording(folder.path(), [Record::Launch(launch)].into_iter().chain(batches));

        let (path, copy) = (Segment::find(folder.path(), None).unwrap().path(), folder.path().join("copy"));
        let source = OpenSegment::open(&path).unwrap();
        let plan = CompactionPlan { length: source.bytes(), tail, budget, hard_limit: budget };
        Compactor::default().rewrite(&source, &File::create_new(&copy).unwrap(), plan, &false.into()).unwrap();
        fs::rename(copy, &path).unwrap();
        rankscope_history::index::write(OpenSegment::open(&path).unwrap(), || false).unwrap();

        let mut run = Run::default();
        Reader::open(&path, &mut run, &Progress::default()).unwrap();
        prop_assert_eq!(cells_of(&run.ranks[&0].total), expected_cells(&shape, &frames));
        prop_assert_eq!(cells_of(&Slice::at(&run, 0..100).ranks[&0]), expected_cells(&shape, &frames));
    }

    #[test]
    fn renumbering_scaling_and_retiming_change_only_their_own_columns((shape, frames) in tables()) {
        let mut data = frame_data(&shape, &frames.concat());
        let mut expected = cells_of(&data);
        for row in expected.chunks_exact_mut(shape.width()) {
            shape.keys_of_kind(KeyKind::Symbol).for_each(|at| row[at] += 10);
            for (rule, at) in shape.values() {
                match rule {
                    Rule::Sum => row[at.start] *= 2,
                    Rule::Max => {}
                    Rule::Latest => row[at.start] += 7,
                    Rule::Gauge => row[at.start + Gauge::WIDTH - 2] += 7,
                }
            }
        }
        data.renumber(|id| SymbolId(id.0 + 10));
        data.scale(|amount| 2 * amount);
        data.retime(|ns| ns + 7);
        prop_assert_eq!(cells_of(&data), expected);
        prop_assert!(data.collected.get(&SymbolId(TABLE.0 + 10)).is_some());
    }
}
