//! Masks passwords, tokens and keys in the program's command line, and wherever the program repeats them.
//!
//! Recordings and images get shared, so records are masked before they are written. `docs/reference.md` lists the
//! forms that are recognised. The module `words` finds secrets by the preceding argument, `text` finds them inside
//! one string, and `names` decides which option names introduce a secret.

mod names;
mod span;
mod text;
mod words;

use self::span::Span;
use crate::record::Record;
use crate::symbols::Symbol;

/// The text that replaces a secret.
pub const MASK: &str = "***";
/// A shorter secret is not searched for elsewhere, because it would match by chance.
const SHORTEST_REPEAT: usize = 4;

/// Returns the program and its arguments, with every value that looks like a secret replaced by [`MASK`].
pub fn mask_command(command: &[String]) -> Vec<String> {
    let secrets = Secrets::in_command(command);
    let words = command.iter().zip(words::find_in_command(command));
    words.map(|(word, spans)| secrets.replace(word, spans)).collect()
}

/// The secret values of one command line. They are kept because programs copy arguments into metadata and names.
#[derive(Debug, Default)]
pub struct Secrets {
    values: Vec<String>,
}

impl Secrets {
    /// Collects the secrets in the program's arguments.
    pub fn in_command(command: &[String]) -> Self {
        let mut values = Vec::new();
        for (word, spans) in command.iter().zip(words::find_in_command(command)) {
            for Span { bytes, is_certain } in spans {
                let value = &word[bytes];
                // `--key pressure` must not hide a task called "pressure".
                let is_a_word = value.chars().all(|c| c.is_alphabetic() || c == '_');
                if value.len() >= SHORTEST_REPEAT && (is_certain || !is_a_word) {
                    values.push(value.to_owned());
                }
            }
        }
        // In the path of a series of files, a star stands for each number.
        let starred = |value: &String| {
            let runs = Vec::from_iter(value.chars().map(|it| if it.is_ascii_digit() { '*' } else { it }));
            String::from_iter(runs.chunk_by(|a, b| *a == '*' && a == b).map(|run| run[0]))
        };
        values.extend(Vec::from_iter(values.iter().map(starred).filter(|it| it.len() >= SHORTEST_REPEAT)));
        values.sort();
        values.dedup();
        Self { values }
    }

    /// Masks the fields of a record that hold text from the program.
    pub fn mask_record(&self, record: &mut Record) {
        match record {
            Record::Launch(launch) => launch.command = mask_command(&launch.command),
            Record::Metadata(entry) => {
                let spans = words::find_in_metadata(&entry.key, &entry.value);
                entry.value = self.replace(&entry.value, spans);
                self.mask_name(&mut entry.key);
            }
            Record::Batch(batch) => batch.new_symbols.iter_mut().for_each(|symbol| self.mask_symbol(symbol)),
            Record::SourceLocation(source) => {
                self.mask_name(&mut source.address.module);
                self.mask_name(&mut source.file);
            }
            Record::CodeNames(names) => {
                let lines = names.iter_mut().flat_map(|name| &mut name.functions);
                lines.for_each(|line| self.mask_name(&mut line.file));
            }
            Record::Snapshot(request) => self.mask_name(&mut request.name),
            Record::Warning(warning) => self.mask_name(&mut warning.text),
            Record::Stall(stall) => {
                stall.threads.iter_mut().for_each(|thread| self.mask_name(&mut thread.current.task))
            }
            _ => {}
        }
    }

    /// Masks the name of a symbol that the program can choose.
    pub fn mask_symbol(&self, symbol: &mut Symbol) {
        match symbol {
            Symbol::Task { name, .. } | Symbol::Name(name) => self.mask_name(name),
            Symbol::Module(module) => self.mask_name(&mut module.path),
            Symbol::Site(site) => self.mask_name(&mut site.address.module),
            Symbol::Metric(metric) => self.mask_name(&mut metric.name),
            _ => {}
        }
    }

    /// Masks only the command line's own secrets in `name`, so that a task such as "token: parse" keeps its name.
    pub fn mask_name(&self, name: &mut String) {
        if !self.values.is_empty() {
            *name = self.replace(name, Vec::new());
        }
    }

    /// Lists what a masked `name` may have been: itself, or itself with one of the secrets put back.
    pub fn originals<'a>(&'a self, name: &'a str) -> impl Iterator<Item = String> {
        let values = self.values.iter().filter(|_| name.contains(MASK));
        [name.into()].into_iter().chain(values.map(|value| name.replace(MASK, value)))
    }

    /// Masks the `spans` of `text`, and each of the command line's secrets that is not part of a longer word.
    fn replace(&self, text: &str, spans: Vec<Span>) -> String {
        let repeats = self.values.iter().flat_map(|value| text.match_indices(value.as_str()));
        let repeats = repeats.map(|(start, value)| start..start + value.len()).filter(|bytes| {
            !text[..bytes.start].ends_with(char::is_alphanumeric)
                && !text[bytes.end..].starts_with(char::is_alphanumeric)
        });
        let mut ranges: Vec<_> = spans.into_iter().map(|span| span.bytes).chain(repeats).collect();
        ranges.sort_by_key(|bytes| bytes.start);
        let (mut masked, mut copied) = (String::new(), 0);
        for bytes in ranges.into_iter().filter(|bytes| !bytes.is_empty()) {
            if masked.is_empty() || bytes.start > copied {
                masked.extend([&text[copied..bytes.start], MASK]);
            }
            copied = copied.max(bytes.end);
        }
        masked + &text[copied..]
    }
}
