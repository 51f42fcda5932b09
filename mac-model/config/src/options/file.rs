//! Reads the TOML file that `--config` names. It holds one `option = value` line for each option, and no tables.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, read_to_string};

use rankscope_model::limits::CONFIG_BYTES;

use super::spec::canonical_name;

/// Returns the text of each value in `file`, by option name. The error is a message for the user.
pub(super) fn read_config(file: &str) -> Result<BTreeMap<String, String>, String> {
    let text = File::open(file).and_then(|file| read_to_string(file.take(CONFIG_BYTES + 1)));
    let text = text.map_err(|error| error.to_string())?;
    if text.len() as u64 > CONFIG_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", CONFIG_BYTES >> 20));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Text that is copied from a web page has no-break spaces, which TOML does not take for spaces. They are
    // replaced only if the file does not parse with them, because a quoted path may contain one.
    let table = parse_toml(&text).or_else(|_| parse_toml(&text.replace('\u{a0}', " ")))?;
    let mut values = BTreeMap::new();
    for (key, value) in table {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(number) => number.to_string(),
            toml::Value::Float(number) => number.to_string(),
            toml::Value::Boolean(flag) => flag.to_string(),
            _ => {
                let kind = value.type_str();
                return Err(format!("'{key}' must be a plain value at the top level, not a {kind}"));
            }
        };
        if values.insert(canonical_name(&key), text).is_some() {
            return Err(format!("'{key}' is set twice"));
        }
    }
    Ok(values)
}

fn parse_toml(text: &str) -> Result<toml::Table, String> {
    toml::from_str(text).map_err(|error| {
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        format!("line {line}: {}", error.message().trim())
    })
}
