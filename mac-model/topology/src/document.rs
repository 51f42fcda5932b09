//! A YAML document whose values know their lines. Aliases are shared, so they cannot multiply its size.

use std::collections::HashMap;
use std::rc::Rc;

use rankscope_model::limits::TOPOLOGY_NAMES;
use yaml_rust2::parser::{Event, Parser};

use crate::file::{Error, Place};

/// Slurm's own schema needs 9.
const DEPTH: usize = 32;
const VALUES: usize = TOPOLOGY_NAMES;

#[derive(Default)]
pub struct Value {
    pub line: usize,
    /// Of a scalar.
    pub text: Option<String>,
    /// A list's items, or a map's keys and values in turn.
    children: Vec<Rc<Value>>,
    is_map: bool,
    depth: usize,
}

impl Value {
    pub fn get(&self, key: &str) -> Option<&Self> {
        let entries = self.children.as_chunks().0.iter().filter(|_| self.is_map);
        let mut named =
            entries.filter(|[name, _]| name.text.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(key)));
        named.next_back().map(|[_, value]| &**value)
    }

    /// The items of a list. Anything else but an empty value is its own only item.
    pub fn items(&self) -> Vec<&Self> {
        match self.text.as_deref() {
            Some("" | "~" | "null") => Vec::new(),
            None if !self.is_map => self.children.iter().map(|item| &**item).collect(),
            _ => vec![self],
        }
    }
}

/// The documents of a file, as a list.
pub fn parse(text: &str, file: &Place) -> Result<Value, Error> {
    let mut parser = Parser::new_from_str(text);
    let (mut open, mut anchors) = (vec![(Value::default(), 0)], HashMap::new());
    // Counts what an alias stands for each time, as whoever walks the document pays for that.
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
                if open.len() > DEPTH {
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
        if size > VALUES || value.depth > DEPTH {
            return Err(file
                .at(line)
                .error(format_args!("it has more than the limit of {VALUES} values, or {DEPTH} levels")));
        }
        anchors.insert(anchor, (value.clone(), size - start));
        if let Some((parent, _)) = open.last_mut() {
            parent.depth = parent.depth.max(value.depth + 1);
            parent.children.push(value);
        }
    }
}
