//! Slurm's `topology.conf`.

use std::path::Path;
use std::rc::Rc;

use rankscope_model::limits::TOPOLOGY_INCLUDES;
use rankscope_model::network::Network;

use crate::declared::Declared;
use crate::file::{Error, Place, text_of};
use crate::hostlist::quoted;

/// The keys that start a line, each with those that may follow it.
const LINES: [(&str, &[&str]); 4] = [
    ("SwitchName", &["Nodes", "Switches", "LinkSpeed"]),
    ("BlockName", &["Nodes"]),
    ("RingName", &["Nodes"]),
    ("BlockSizes", &[]),
];

struct Parser<'a> {
    /// Slurm looks for every included file in the folder of its configuration.
    folder: &'a Path,
    room: u64,
    includes: usize,
    /// The files that are being read.
    open: Vec<Rc<Path>>,
    kind: Option<&'static str>,
    declared: Declared,
}

pub fn read(text: &str, file: &Place, room: u64) -> Result<Network, Error> {
    let folder = file.file.parent().unwrap_or(Path::new(""));
    let mut parser =
        Parser { folder, room, includes: 0, open: Vec::new(), kind: None, declared: Declared::default() };
    parser.file(text, file)?;
    parser.declared.into_network()
}

impl Parser<'_> {
    fn file(&mut self, text: &str, file: &Place) -> Result<(), Error> {
        self.open.push(file.file.clone());
        let mut lines = (1..).zip(text.lines());
        while let Some((number, first)) = lines.next() {
            let mut line = String::new();
            let mut continues = append(&mut line, first);
            while continues && let Some((_, next)) = lines.next() {
                continues = append(&mut line, next);
            }
            let (line, place) = (line.trim(), file.at(number));
            match line.split_once(char::is_whitespace) {
                Some((word, name)) if word.eq_ignore_ascii_case("Include") => {
                    self.include(name.trim(), &place)?
                }
                _ => self.line(line, &place).map_err(|cause| place.error(cause))?,
            }
        }
        self.open.pop();
        Ok(())
    }

    fn include(&mut self, name: &str, place: &Place) -> Result<(), Error> {
        let refusal = |cause: &str| place.error(format_args!("cannot include {}: {cause}", quoted(name)));
        self.includes += 1;
        if self.includes > TOPOLOGY_INCLUDES {
            return Err(refusal(&format!("the limit is {TOPOLOGY_INCLUDES} includes")));
        }
        let path = self.folder.join(name);
        if self.open.iter().any(|open| **open == path) {
            return Err(refusal("it includes itself"));
        }
        let text = text_of(&path, &mut self.room).map_err(|cause| refusal(&cause))?;
        self.file(&text, &Place { file: path.into(), line: 0 })
    }

    fn line(&mut self, mut rest: &str, place: &Place) -> Result<(), String> {
        if rest.is_empty() {
            return Ok(());
        }
        let (key, name) = pair(&mut rest)?;
        let Some(&(kind, keys)) = LINES.iter().find(|(known, _)| known.eq_ignore_ascii_case(key)) else {
            return Err(format!(
                "a line starts with SwitchName, BlockName, BlockSizes or Include, not {}",
                quoted(key)
            ));
        };
        let (mut hosts, mut children) = (None, None);
        while !rest.is_empty() {
            let (key, value) = pair(&mut rest)?;
            match keys.iter().find(|known| known.eq_ignore_ascii_case(key)) {
                Some(&"Nodes") => hosts = Some(value),
                Some(&"Switches") => children = Some(value),
                Some(_) => {}
                None => return Err(format!("{} is no key of a {kind} line", quoted(key))),
            }
        }
        if kind == "BlockSizes" {
            return Ok(());
        }
        if let Some(other) = self.kind.replace(kind).filter(|&other| other != kind) {
            return Err(format!("{kind} and {other} cannot be in one topology"));
        }
        if hosts.is_some() && children.is_some() {
            return Err(format!("switch {} has both Nodes and Switches", quoted(name)));
        }
        let hosts = self.declared.names.expand(hosts.unwrap_or(""))?;
        let children = self.declared.names.expand(children.unwrap_or(""))?;
        self.declared.add(name, hosts, children, place.clone())
    }
}

/// Adds a line without its comment and its escapes. Says whether it ended in a backslash.
fn append(joined: &mut String, line: &str) -> bool {
    let mut rest = line.chars();
    while let Some(c) = rest.next() {
        match c {
            '#' => break,
            '\\' => {
                let after = rest.as_str().trim_start();
                if after.is_empty() || (after.starts_with('#') && after.len() < rest.as_str().len()) {
                    return true;
                }
                joined.extend(rest.next());
            }
            _ => joined.push(c),
        }
    }
    false
}

/// Takes `Key=value` or `Key = "a value"` off the front.
fn pair<'a>(rest: &mut &'a str) -> Result<(&'a str, &'a str), String> {
    let is_key =
        |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    let split = rest
        .split_once('=')
        .map(|(key, value)| (key.trim_end_matches(['+', '-', '*', '/']).trim_end(), value.trim_start()));
    let Some((key, value)) = split.filter(|(key, _)| is_key(key)) else {
        return Err(format!("expected Key=value at {}; a value with spaces needs quotes", quoted(rest)));
    };
    if value.is_empty() {
        return Err(format!("{} has no value", quoted(key)));
    }
    let (value, after) = match value.strip_prefix('"') {
        Some(inside) => {
            inside.split_once('"').ok_or_else(|| format!("the quote after {} is not closed", quoted(key)))?
        }
        None => value.split_once(char::is_whitespace).unwrap_or((value, "")),
    };
    *rest = after.trim_start();
    Ok((key, value))
}
