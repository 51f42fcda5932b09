//! Describes a table of measurements: its key columns, and its value columns with their units and merge rules.
//!
//! A [`Schema`] has the names that users see. A [`Shape`] is the part of it that is needed to merge, renumber,
//! scale and encode the rows, which are handled as [cells](crate::cells).

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::cells::Cells;
use crate::gauge::Gauge;
use crate::table::Merge;

/// The three aspects of a run that rankscope shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Domain {
    /// The hardware and the operating system.
    Machine,
    /// The simulation's own tasks and data.
    Application,
    /// MPI calls and their traffic.
    Communication,
}

/// Something of a run that a measurement can belong to. Every row also belongs to the rank that recorded it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Entity {
    /// A rank of `MPI_COMM_WORLD`, such as the peer of a message.
    Rank,
    /// A thread of the rank. Thread 0 started the recording.
    Thread,
    /// A CPU of the rank's node, by the operating system's number.
    Cpu,
    /// A GPU of the rank's node, by its position among the node's GPUs.
    Gpu,
    /// A box of the application's mesh, by the application's ID for it.
    Patch,
}

/// What the cells of a key column hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KeyKind {
    /// An unsigned integer.
    Number,
    /// The bits of a float.
    Real,
    /// The ID of a [symbol](crate::symbols), such as a task or a name.
    Symbol,
    /// The number of an entity.
    Entity(Entity),
}

/// How two values of a column combine when rows merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Rule {
    /// Integers that add up, such as bytes or nanoseconds.
    Sum,
    /// Integers of which the greatest is kept.
    Max,
    /// Times since the recording began, in nanoseconds, of which the latest is kept.
    Latest,
    /// Samples, of which a [`Gauge`] keeps the mean, the extremes and the latest.
    Gauge,
}

/// The value of one row in one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// The value of a column whose rule is not [`Rule::Gauge`].
    Integer(u64),
    /// The value of a column whose rule is [`Rule::Gauge`].
    Gauge(Gauge),
}

impl Rule {
    /// Returns the number of cells of one value.
    pub fn width(self) -> usize {
        if self == Self::Gauge { Gauge::WIDTH } else { 1 }
    }

    /// Returns the value in the `cells` of a column with this rule.
    pub fn value(self, cells: &[u64]) -> Value {
        match self {
            Self::Gauge => Value::Gauge(Gauge::from_cells(cells)),
            _ => Value::Integer(cells[0]),
        }
    }

    /// Merges the value in `other` into the value in `cells`.
    pub(crate) fn merge(self, cells: &mut [u64], other: &[u64]) {
        match self {
            Self::Sum => cells[0].merge(&other[0]),
            Self::Max | Self::Latest => cells[0] = cells[0].max(other[0]),
            Self::Gauge => {
                let mut gauge = Gauge::from_cells(cells);
                gauge.merge(&Gauge::from_cells(other));
                gauge.write(cells);
            }
        }
    }
}

/// The kind of each key column and the rule of each value column. A row has the keys' cells first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// The key columns, of one cell each.
    pub keys: Vec<KeyKind>,
    /// The value columns.
    pub rules: Vec<Rule>,
}

impl Shape {
    /// Returns the number of cells in a row.
    pub fn width(&self) -> usize {
        self.keys.len() + self.rules.iter().map(|rule| rule.width()).sum::<usize>()
    }

    /// Returns the position in a row of each key column of this kind.
    pub fn keys_of_kind(&self, kind: KeyKind) -> impl Iterator<Item = usize> {
        (0..self.keys.len()).filter(move |&at| self.keys[at] == kind)
    }

    /// Returns the rule of each value column, and the positions of its cells in a row.
    pub fn values(&self) -> impl Iterator<Item = (Rule, Range<usize>)> {
        self.rules.iter().scan(self.keys.len(), |end, &rule| {
            *end += rule.width();
            Some((rule, *end - rule.width()..*end))
        })
    }

    /// Estimates how many times larger a row of this shape is on disk than a row of a few integers. The recorder
    /// limits its byte rate by the sum of these weights.
    pub(crate) fn row_weight(&self) -> usize {
        let gauges = self.rules.iter().filter(|&&rule| rule == Rule::Gauge).count();
        1 + gauges + self.rules.len() / 4 + self.keys_of_kind(KeyKind::Real).count() * 2 / 3
    }
}

/// The names and units of a table's columns, with its shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Schema {
    /// The table's name, such as `files`.
    pub name: String,
    /// What the table measures.
    pub domain: Domain,
    /// The name of each key column.
    pub key_names: Vec<String>,
    /// The name and the base unit of each value column. The unit is `ns`, `bytes`, another word, or empty.
    pub value_names: Vec<(String, String)>,
    /// The kinds and rules of those columns.
    pub shape: Shape,
}

impl Schema {
    /// Starts the description of a table. Add its columns with [`Self::key`] and [`Self::value`].
    pub fn new(name: &str, domain: Domain) -> Self {
        Self { name: name.into(), domain, key_names: vec![], value_names: vec![], shape: Shape::default() }
    }

    /// Adds a key column.
    pub fn key(mut self, name: &str, kind: KeyKind) -> Self {
        self.key_names.push(name.into());
        self.shape.keys.push(kind);
        self
    }

    /// Adds a value column.
    pub fn value(mut self, name: &str, unit: &str, rule: Rule) -> Self {
        self.value_names.push((name.into(), unit.into()));
        self.shape.rules.push(rule);
        self
    }
}
