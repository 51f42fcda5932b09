//! The [`Merge`] trait, and the sparse [`Table`] in which every measurement is kept.
//!
//! Measurements of different steps, threads or ranks are combined by merging, in any order.

use serde::{Deserialize, Serialize};

use crate::cells::Cells;

/// A measurement that can be added to another. Merging is commutative and associative, and `Default` is its
/// identity.
pub trait Merge {
    /// Adds `other` to this measurement.
    fn merge(&mut self, other: &Self);
}

impl Merge for u64 {
    fn merge(&mut self, other: &Self) {
        *self = self.saturating_add(*other);
    }
}

/// Implements [`Merge`] field by field.
macro_rules! merge_fields {
    ($type:ty: $($field:ident),+) => {
        impl $crate::table::Merge for $type {
            fn merge(&mut self, other: &Self) {
                let Self { $($field),+ } = self;
                $($crate::table::Merge::merge($field, &other.$field);)+
            }
        }
    };
}
pub(crate) use merge_fields;

/// Returns all of `parts` merged into one.
pub fn total<'a, T: Merge + Default + 'a>(parts: impl IntoIterator<Item = &'a T>) -> T {
    let mut sum = T::default();
    parts.into_iter().for_each(|part| sum.merge(part));
    sum
}

/// A wrapper whose value, `.0`, merges by keeping the greater of the two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Max<T>(pub T);

impl<T: Ord + Copy> Merge for Max<T> {
    fn merge(&mut self, other: &Self) {
        self.0 = self.0.max(other.0);
    }
}

impl<T: Cells> Cells for Max<T> {
    const WIDTH: usize = T::WIDTH;

    fn write(&self, cells: &mut [u64]) {
        self.0.write(cells);
    }

    fn read(cells: &[u64]) -> Option<Self> {
        T::read(cells).map(Self)
    }
}

/// The range of the values seen: `.0` is `Some((least, greatest))`, or `None` if there was no value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds<T>(pub Option<(T, T)>);

impl<T: Ord + Copy> Merge for Bounds<T> {
    fn merge(&mut self, other: &Self) {
        self.0 = match (self.0, other.0) {
            (Some(a), Some(b)) => Some((a.0.min(b.0), a.1.max(b.1))),
            (a, b) => a.or(b),
        };
    }
}

impl<T: Cells> Cells for Bounds<T> {
    const WIDTH: usize = <Option<(T, T)>>::WIDTH;

    fn write(&self, cells: &mut [u64]) {
        self.0.write(cells);
    }

    fn read(cells: &[u64]) -> Option<Self> {
        Cells::read(cells).map(Self)
    }
}

/// A sparse map, stored as rows sorted by key. Rows with the same key are merged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table<K, V>(Vec<(K, V)>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Ord, V> Table<K, V> {
    /// Returns the value for `key`, if it has a row.
    pub fn get(&self, key: &K) -> Option<&V> {
        self.0.binary_search_by(|(k, _)| k.cmp(key)).ok().map(|at| &self.0[at].1)
    }

    /// Returns the value for `key`, and first inserts a default one if there is none.
    pub fn row(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        let at = self.0.binary_search_by(|(k, _)| k.cmp(&key)).unwrap_or_else(|at| {
            self.0.insert(at, (key, V::default()));
            at
        });
        &mut self.0[at].1
    }

    /// Returns the rows in key order, as a slice.
    pub fn rows(&self) -> &[(K, V)] {
        &self.0
    }

    /// Returns the rows in key order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// Returns the rows in key order, with mutable values.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.0.iter_mut().map(|(key, value)| (&*key, value))
    }

    /// Returns the values in key order.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.iter().map(|(_, value)| value)
    }

    /// Returns the mutable values in key order.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    /// Returns the number of rows.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Frees spare capacity.
    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    /// Returns whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Replaces each row by the result of `change(key, value)`. Rows that end up with the same key are merged.
    pub fn rewrite(&mut self, mut change: impl FnMut(K, V) -> (K, V))
    where
        V: Merge,
    {
        *self = std::mem::take(&mut self.0).into_iter().map(|(key, value)| change(key, value)).collect();
    }
}

impl<K, V> IntoIterator for Table<K, V> {
    type Item = (K, V);
    type IntoIter = std::vec::IntoIter<(K, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<K: Ord, V: Merge> FromIterator<(K, V)> for Table<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(rows: I) -> Self {
        Self::from(Vec::from_iter(rows))
    }
}

impl<K: Ord, V: Merge> From<Vec<(K, V)>> for Table<K, V> {
    fn from(mut rows: Vec<(K, V)>) -> Self {
        if rows.is_sorted_by(|a, b| a.0 < b.0) {
            return Self(rows);
        }
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        rows.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            if same {
                kept.1.merge(&later.1);
            }
            same
        });
        Self(rows)
    }
}

impl<K: Ord + Clone, V: Merge + Clone> Merge for Table<K, V> {
    fn merge(&mut self, other: &Self) {
        let known = self.0.len();
        if known == 0 {
            return self.0.clone_from(&other.0);
        }
        let mut at = 0;
        for (key, value) in &other.0 {
            // Two frames of a rank mostly have the same keys, so equality is tested first.
            while at < known && self.0[at].0 != *key && self.0[at].0 < *key {
                at += 1;
            }
            if at < known && self.0[at].0 == *key {
                self.0[at].1.merge(value);
                at += 1;
            } else {
                self.0.push((key.clone(), value.clone()));
            }
        }
        if self.0.len() > known {
            // The old and the new rows are each sorted, so the stable sort joins them in linear time.
            self.0.sort_by(|a, b| a.0.cmp(&b.0));
        }
    }
}
