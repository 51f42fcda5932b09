//! Parses YAML into a tree whose values know their line numbers, for error messages about Slurm's `topology.yaml`.
//!
//! An alias shares its anchor's value instead of copying it, and the expanded size is limited, so that a small file
//! cannot use much memory or time.

use std::collections::HashMap;
use std::rc::Rc;

use rankscope_model::limits::TOPOLOGY_NAMES;
use yaml_rust2::parser::{Event, Parser};

use crate::file::{Error, Location};

/// The deepest nesting that is accepted. Slurm's own schema needs 9 levels.
const MAX_DEPTH: usize = 32;
const MAX_VALUES: usize = TOPOLOGY_NAMES;

/// A YAML scalar, list or map.
#[derive(Default)]
pub(crate) struct Value {
    pub line: usize,
    /// The text of a scalar. It is `None` for a list or a map.
    pub text: Option<String>,
    /// A list's items, or a map's keys and values alternately.
    children: Vec<Rc<Value>>,
    is_map: bool,
    /// The number of levels below this value.
    depth: usize,
}

impl Value {
    /// Returns a map's value for `key`, in any letter case. If the key is repeated, the last one wins.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let entries = self.children.as_chunks().0.iter().filter(|_| self.is_map);
        let mut named =
            entries.filter(|[name, _]| name.text.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(key)));
        named.next_back().map(|[_, value]| &**value)
    }

    /// Returns the items of a list. A null has none, and any other value counts as a list of itself.
    pub(crate) fn items(&self) -> Vec<&Self> {
        match self.text.as_deref() {
            Some("" | "~" | "null") => Vec::new(),
            None if !self.is_map => self.children.iter().map(|item| &**item).collect(),
            _ => vec![self],
        }
    }
}

/// Returns the YAML documents in `text` as a list.
pub(crate) fn parse(text: &str, file: &Location) -> Result<Value, Error> {
    let mut parser = Parser::new_from_str(text);
    // `open` holds the unfinished lists and maps with their anchors. `anchors` holds values with their sizes.
    let (mut open, mut anchors) = (vec![(Value::default(), 0)], HashMap::new());
    // `size` counts an alias at its expanded size, because that is what walking the tree costs. `starts` holds the
    // size at which each open value began.
    let (mut size, mut starts) = (0, Vec::new());
    loop {
        let (event, marker) =
            parser.next_token().map_err(|error| file.at(error.marker().line()).error(error.info()))?;
        let (line, before) = (marker.line(), size);
        let (value, anchor, start) = match event {
            Event::StreamEnd => return Ok(open.swap_remove(0).0),
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                let is_map = matches!(event, Event::MappingStart(..));
                open.push((Value { line, is_map, ..Value::default() }, anchor));
                starts.push(size);
                if open.len() > MAX_DEPTH {
                    return Err(file.at(line).error("it is nested too deeply"));
                }
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd if open.len() > 1 => {
                let (value, anchor) = open.remove(open.len() - 1);
                (Rc::new(value), anchor, starts.pop().unwrap_or(0))
            }
            Event::Scalar(text, _, anchor, _) => {
                size += text.len() / 64;
                (Rc::new(Value { line, text: Some(text), ..Value::default() }), anchor, before)
            }
            Event::Alias(anchor) => {
                let (value, weight) = anchors
                    .get(&anchor)
                    .ok_or_else(|| file.at(line).error("an alias is inside its own anchor"))?;
                size += weight;
                (Rc::clone(value), 0, before)
            }
            _ => continue,
        };
        size += 1;
        if size > MAX_VALUES || value.depth > MAX_DEPTH {
            return Err(file.at(line).error(format_args!(
                "it has more than the limit of {MAX_VALUES} values, or {MAX_DEPTH} levels"
            )));
        }
        anchors.insert(anchor, (value.clone(), size - start));
        if let Some((parent, _)) = open.last_mut() {
            parent.depth = parent.depth.max(value.depth + 1);
            parent.children.push(value);
        }
    }
}
