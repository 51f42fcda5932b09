//! What a source of data implements, and the names and tables that it records with.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use std::sync::Arc;

use rankscope_model::cells;
use rankscope_model::frame::FrameData;
use rankscope_model::schema::{Rule, Schema, Shape, Value};
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol, SymbolId};

use crate::symbols;

/// A source of data. It must not block.
pub trait Collector: Send {
    /// Adds what has happened since the last call to `into`. `now_ns` is the time since the recording began.
    fn collect(&mut self, now_ns: u64, into: &mut FrameData);

    /// With [`Schedule::Dated`], reads what has happened by `now_ns`, and keeps it for [`Self::collect`].
    fn poll(&mut self, _now_ns: u64) {}

    /// Returns when and where [`Self::collect`] is called.
    fn schedule(&self) -> Schedule {
        Schedule::OnHelperThread
    }
}

/// When and where a collector runs. The end of the run always gets a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    /// On the rank's helper thread, ten times a second. What adds up is divided between the frames of that time in
    /// proportion to their length, and each of them gets the samples.
    OnHelperThread,
    /// On the helper thread, for a source whose events have times of their own. It is polled ten times a second, and
    /// then asked for its events up to the end of each frame.
    Dated,
    /// On the thread that cuts a frame, so that all it adds goes to the right step. That delays the application.
    AtCuts {
        /// The least time between two calls. A pause gets a call at once.
        interval_ns: u64,
    },
}

/// Starts a collector, on the thread that starts the recording. Returns `None` if there is nothing to measure.
pub type Start = fn() -> Option<Box<dyn Collector>>;

/// Returns the key of a metric in a frame's `counters` or `gauges`, according to `merge_rule`.
pub fn metric(name: &str, unit: &str, domain: Domain, merge_rule: MergeRule) -> SymbolId {
    symbols::fixed(Symbol::Metric(MetricDescriptor {
        name: name.into(),
        unit: unit.into(),
        domain,
        merge_rule,
    }))
}

/// Returns the cell that stands for `text` in a key column of symbols. Past the limit on names, it is "other".
pub fn name(text: &str) -> u64 {
    symbols::key_name(text).0.into()
}

/// A table that a collector adds to the frames.
pub struct CollectorTable {
    id: SymbolId,
    shape: Arc<Shape>,
}

impl CollectorTable {
    /// Describes the table to the recording. It needs at least one value column.
    pub fn new(schema: Schema) -> Self {
        Self { shape: Arc::new(schema.shape.clone()), id: symbols::fixed(Symbol::Table(Box::new(schema))) }
    }

    /// Merges rows into the frame. Each has a cell for each key column, and a value for each value column.
    ///
    /// # Panics
    ///
    /// Panics if a row does not match the table's columns.
    pub fn add<const KEYS: usize, const VALUES: usize>(
        &self,
        rows: impl IntoIterator<Item = ([u64; KEYS], [Value; VALUES])>,
        into: &mut FrameData,
    ) {
        assert_eq!((KEYS, VALUES), (self.shape.keys.len(), self.shape.rules.len()), "the numbers of columns");
        let mut cells = Vec::new();
        for (keys, values) in rows {
            cells.extend(keys);
            for (value, &rule) in values.iter().zip(&self.shape.rules) {
                match value {
                    Value::Gauge(gauge) if rule == Rule::Gauge => cells::push(gauge, &mut cells),
                    Value::Integer(integer) if rule != Rule::Gauge => cells.push(*integer),
                    _ => panic!("{value:?} is not a value for the rule {rule:?}"),
                }
            }
        }
        if !cells.is_empty() {
            into.add_collected_rows(self.id, &self.shape, &cells).expect("the table has a value column");
        }
    }
}
