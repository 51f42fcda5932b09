//! Parses Slurm's `topology.conf`, whose lines look like `SwitchName=s0 Nodes=n[01-16]`, and follows its `Include`
//! lines.

use std::path::Path;
use std::rc::Rc;

use rankscope_model::limits::TOPOLOGY_INCLUDES;
use rankscope_model::network::Network;

use crate::declared::DeclaredSwitches;
use crate::file::{Error, Location, read_text};
use crate::hostlist::quoted;

/// The keys that can start a line, each with the keys that may follow it.
const LINE_KINDS: [(&str, &[&str]); 4] = [
    ("SwitchName", &["Nodes", "Switches", "LinkSpeed"]),
    ("BlockName", &["Nodes"]),
    ("RingName", &["Nodes"]),
    ("BlockSizes", &[]),
];

struct Parser<'a> {
    /// The folder of the first file. Slurm looks for every included file there.
    folder: &'a Path,
    /// How many more bytes the included files may have.
    bytes_left: u64,
    includes: usize,
    /// The files that are being read, for detecting one that includes itself.
    open: Vec<Rc<Path>>,
    /// The key that started the lines so far. Switches, blocks and rings cannot be mixed.
    kind: Option<&'static str>,
    declared: DeclaredSwitches,
}

/// Parses `text`, the content of `file`. The files that it includes may have `bytes_left` bytes in all.
pub(crate) fn read(text: &str, file: &Location, bytes_left: u64) -> Result<Network, Error> {
    let folder = file.file.parent().unwrap_or(Path::new(""));
    let mut parser = Parser {
        folder,
        bytes_left,
        includes: 0,
        open: Vec::new(),
        kind: None,
        declared: DeclaredSwitches::default(),
    };
    parser.file(text, file)?;
    parser.declared.into_network()
}

impl Parser<'_> {
    fn file(&mut self, text: &str, file: &Location) -> Result<(), Error> {
        self.open.push(file.file.clone());
        let mut lines = (1..).zip(text.lines());
        while let Some((number, first)) = lines.next() {
            let mut line = String::new();
            let mut continues = append_unescaped(&mut line, first);
            while continues && let Some((_, next)) = lines.next() {
                continues = append_unescaped(&mut line, next);
            }
            let (line, location) = (line.trim(), file.at(number));
            match line.split_once(char::is_whitespace) {
                Some((word, name)) if word.eq_ignore_ascii_case("Include") => {
                    self.include(name.trim(), &location)?
                }
                _ => self.line(line, &location).map_err(|cause| location.error(cause))?,
            }
        }
        self.open.pop();
        Ok(())
    }

    fn include(&mut self, name: &str, location: &Location) -> Result<(), Error> {
        let refusal = |cause: &str| location.error(format_args!("cannot include {}: {cause}", quoted(name)));
        self.includes += 1;
        if self.includes > TOPOLOGY_INCLUDES {
            return Err(refusal(&format!("the limit is {TOPOLOGY_INCLUDES} includes")));
        }
        let path = self.folder.join(name);
        if self.open.iter().any(|open| **open == path) {
            return Err(refusal("it includes itself"));
        }
        let text = read_text(&path, &mut self.bytes_left).map_err(|cause| refusal(&cause))?;
        self.file(&text, &Location { file: path.into(), line: 0 })
    }

    /// Parses one line that is not an `Include`, after its continuation lines were joined.
    fn line(&mut self, mut rest: &str, location: &Location) -> Result<(), String> {
        if rest.is_empty() {
            return Ok(());
        }
        let (key, name) = take_key_value(&mut rest)?;
        let Some(&(kind, keys)) = LINE_KINDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(key)) else {
            return Err(format!(
                "a line starts with SwitchName, BlockName, BlockSizes or Include, not {}",
                quoted(key)
            ));
        };
        let (mut hosts, mut children) = (None, None);
        while !rest.is_empty() {
            let (key, value) = take_key_value(&mut rest)?;
            match keys.iter().find(|known| known.eq_ignore_ascii_case(key)) {
                Some(&"Nodes") => hosts = Some(value),
                Some(&"Switches") => children = Some(value),
                Some(_) => {}
                None => return Err(format!("{} is not a key of a {kind} line", quoted(key))),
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
        self.declared.add(name, hosts, children, location.clone())
    }
}

/// Appends `line` to `joined`, without its comment and its escapes. Returns whether a final backslash continues it.
fn append_unescaped(joined: &mut String, line: &str) -> bool {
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

/// Removes `Key=value` or `Key = "a value"` from the start of `rest`, and returns the key and the value.
fn take_key_value<'a>(rest: &mut &'a str) -> Result<(&'a str, &'a str), String> {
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
