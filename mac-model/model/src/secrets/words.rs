//! Finds the secrets in a command line that are recognised by the preceding word, as in `--password x`.
//!
//! An argument may itself be a script, as after `bash -c`, so the search recurses into each word. The caller masks
//! what is found.

use super::names::{Secrecy, is_in, is_name_character, secrecy};
use super::span::Span;
use super::text;
use super::text::{quoted_length, range_in};

/// How many levels of quoted commands are searched, as in `bash -c "ssh host 'solver --token x'"`.
const NESTING: usize = 4;
/// These options are followed by a name and then its value, as in LAMMPS's `-var password x`.
const SETTERS: &str = "-var --var -v -set --set set setenv -env --env -genv -mca --mca --param -P";
/// These options are followed by `user:password`.
const LOGIN_OPTIONS: &str = "-u -U --user --proxy-user --login";
/// The programs in which a short option takes a password, with that option. Elsewhere `-p` is a count or a port.
const SHORT_OPTIONS: [(&str, &str); 4] = [
    ("sshpass mongo mongosh login", "-p"),
    (ATTACHED_ONLY, "-p"),
    ("redis-cli", "-a"),
    ("ipmitool sqlcmd", "-P"),
];
/// These programs read `-pPASSWORD`, and prompt for the password after a lone `-p`.
const ATTACHED_ONLY: &str = "mysql mysqldump mariadb";

/// Returns the secrets in each word of `command`.
pub(super) fn find_in_command(command: &[String]) -> Vec<Vec<Span>> {
    find_in_words(&command.iter().map(String::as_str).collect::<Vec<_>>(), 0)
}

/// Returns the secrets in a metadata value: all of it if `key` names a secret, else those found inside it.
pub(super) fn find_in_metadata(key: &str, value: &str) -> Vec<Span> {
    whole_value(secrecy(key), value).map_or_else(|| find_in_script(value, 0), |span| vec![span])
}

/// Returns the secrets in each word. `depth` is the number of scripts that enclose the words.
fn find_in_words(words: &[&str], depth: usize) -> Vec<Vec<Span>> {
    let (mut found, mut program) = (Vec::new(), None);
    let mut previous_is_value = false;
    for (index, &word) in words.iter().enumerate() {
        let before = if previous_is_value { &[] } else { &words[..index] };
        let by_program = program.and_then(|program| short_option_value(program, before, word));
        let secret = by_program.or_else(|| value_after_name(before, word));
        previous_is_value = secret.is_some() && !word.starts_with('-');
        let is_script = before.last().is_some_and(|option| is_in("-c -lc -ec -xc --command", option));
        let secret = secret.or_else(|| assigned_value(word).filter(|_| depth == 0 && !is_script));
        if secret.is_some() {
            program = None;
        }
        found.push(secret.into_iter().chain(find_in_script(word, depth)).collect());
        let name = word.rsplit('/').next().unwrap_or(word);
        program = SHORT_OPTIONS.into_iter().find(|(programs, _)| is_in(programs, name)).or(program);
    }
    found
}

/// Returns the secrets in `script`, which is a single word, a shell command, or code in another language.
fn find_in_script(script: &str, depth: usize) -> Vec<Span> {
    let mut spans = text::find(script);
    let words = split_words(script);
    if depth < NESTING && words != [script] {
        for (word, found) in words.iter().zip(find_in_words(&words, depth + 1)) {
            spans.extend(found.into_iter().map(|span| span.shifted(range_in(script, word).start)));
        }
    }
    spans
}

/// Splits a script into words, or a list into items, and removes their quotes.
fn split_words(script: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), script);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || ",[]()".contains(c));
        rest = rest.strip_prefix("\\\n").map_or(rest, str::trim_start);
        if rest.is_empty() {
            return words;
        }
        let (word, after) = match ["\\\"", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote)) {
            Some(quote) => {
                let inside = &rest[quote.len()..];
                let (word, after) = inside.split_at(quoted_length(inside, quote).unwrap_or(inside.len()));
                (word, after.strip_prefix(quote).unwrap_or(after))
            }
            None => {
                // A quote starts a new word in `run(['solver'` and in `--command='solver`.
                let ends = |&(at, c): &(usize, char)| match c {
                    '"' | '\'' => rest[..at].ends_with(['(', '[', '=']),
                    _ => c.is_whitespace() && !rest[..at].ends_with('\\'),
                };
                rest.split_at(rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at))
            }
        };
        words.push(word);
        rest = after;
    }
}

/// Returns the secret in `word`, if the words `before` it introduce one.
fn value_after_name(before: &[&str], word: &str) -> Option<Span> {
    let attached_login =
        ["--user=", "--proxy-user=", "-u"].iter().find_map(|option| word.strip_prefix(option));
    let login = before.last().filter(|option| is_in(LOGIN_OPTIONS, option)).map(|_| word).or(attached_login);
    if let Some((user, password)) = login.and_then(|login| login.split_once(':'))
        && user.parse::<f64>().is_err()
        && user.chars().all(|c| is_name_character(c) || "@\\".contains(c))
        && !password.starts_with("//")
    {
        return Some(Span::certain(range_in(word, password)));
    }
    if is_in("= : := == =>", word) {
        return None;
    }
    let (&name, earlier) = before.strip_suffix(&["="]).unwrap_or(before).split_last()?;
    if name == "Bearer" {
        return whole_value(Some(Secrecy::Certain), word);
    }
    if !name.chars().all(is_name_character) {
        return None;
    }
    let secrecy = secrecy(name);
    if earlier.last().is_some_and(|setter| is_in(SETTERS, setter)) {
        return whole_value(secrecy, word);
    }
    // Without a dash, `token` and `secret` are ordinary words, and the first word is the program.
    let is_bare_name = secrecy == Some(Secrecy::Certain)
        && !earlier.is_empty()
        && (name.contains(['_', '.']) || name.to_ascii_lowercase().contains("passw"));
    whole_value(secrecy, word)
        .filter(|_| (name.starts_with('-') || is_bare_name) && !is_option(word, secrecy))
}

/// Returns the password in `word`, if it is the value of the program's short password option.
fn short_option_value((programs, option): (&str, &str), before: &[&str], word: &str) -> Option<Span> {
    let is_separate = before.last() == Some(&option) && programs != ATTACHED_ONLY;
    let value =
        if is_separate { word } else { word.strip_prefix(option).filter(|value| !value.is_empty())? };
    Some(Span::certain(range_in(word, value)))
}

/// Returns the secret in an argument `name=value`. The value is all the rest, including spaces and quotes.
fn assigned_value(word: &str) -> Option<Span> {
    let mut value = word;
    // `--env=PASSWORD=x` has two names.
    loop {
        let name;
        (name, value) = value.split_once('=').filter(|(name, _)| name.chars().all(is_name_character))?;
        if let Some(span) = whole_value(secrecy(name), value) {
            return Some(span.shifted(word.len() - value.len()));
        }
    }
}

/// Returns a span over all of `value`, if that is a secret after a name of this `secrecy`.
fn whole_value(secrecy: Option<Secrecy>, value: &str) -> Option<Span> {
    let secrecy = secrecy.filter(|secrecy| secrecy.applies_to(value))?;
    Some(Span { bytes: 0..value.len(), is_certain: secrecy == Secrecy::Certain })
}

/// Returns whether `word` is the next option, and not a value that happens to start with a dash. After a name that
/// certainly means a secret, `-word` is taken for the value.
fn is_option(word: &str, secrecy: Option<Secrecy>) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    let is_long = name.starts_with("--") || secrecy != Some(Secrecy::Certain);
    name.starts_with('-')
        && (name.len() <= 2 || (is_long && name.chars().all(|c| c.is_ascii_lowercase() || "-_".contains(c))))
}
