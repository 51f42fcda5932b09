//! Finds the secrets that the words before them announce, in a command line and in the scripts inside it.

use super::names::{Secrecy, is_in, is_name_character, secrecy};
use super::text::{quoted_length, range_in};
use super::{Span, text};

/// How deeply quoted commands are followed, as in `bash -c "ssh host 'solver --token x'"`.
const NESTING: usize = 4;
/// These are followed by a name and then its value, as in LAMMPS's `-var password x`.
const SETTERS: &str = "-var --var -v -set --set set setenv -env --env -genv -mca --mca --param -P";
/// These are followed by `user:password`.
const LOGIN_OPTIONS: &str = "-u -U --user --proxy-user --login";
/// Programs in which a short option takes a password. Elsewhere `-p` is a count or a port.
const SHORT_OPTIONS: [(&str, &str); 4] = [
    ("sshpass mongo mongosh login", "-p"),
    (ATTACHED_ONLY, "-p"),
    ("redis-cli", "-a"),
    ("ipmitool sqlcmd", "-P"),
];
/// These read `-pPASSWORD`, and prompt after a lone `-p`.
const ATTACHED_ONLY: &str = "mysql mysqldump mariadb";

/// The secrets in each word.
pub fn find_in_command(command: &[String]) -> Vec<Vec<Span>> {
    find_in_words(&command.iter().map(String::as_str).collect::<Vec<_>>(), 0)
}

pub fn find_in_metadata(key: &str, value: &str) -> Vec<Span> {
    whole_value(secrecy(key), value).map_or_else(|| find_in_script(value, 0), |span| vec![span])
}

fn find_in_words(words: &[&str], depth: usize) -> Vec<Vec<Span>> {
    let (mut found, mut program) = (Vec::new(), None);
    let mut previous_is_value = false;
    for (index, &word) in words.iter().enumerate() {
        let before = if previous_is_value { &[] } else { &words[..index] };
        let by_program = program.and_then(|program| short_option_value(program, before, word));
        let announced = by_program.or_else(|| announced_value(before, word));
        previous_is_value = announced.is_some() && !word.starts_with('-');
        let is_script = before.last().is_some_and(|option| is_in("-c -lc -ec -xc --command", option));
        let announced = announced.or_else(|| assigned_value(word).filter(|_| depth == 0 && !is_script));
        if announced.is_some() {
            program = None;
        }
        found.push(announced.into_iter().chain(find_in_script(word, depth)).collect());
        let name = word.rsplit('/').next().unwrap_or(word);
        program = SHORT_OPTIONS.into_iter().find(|(programs, _)| is_in(programs, name)).or(program);
    }
    found
}

/// `script` is one word, a shell's command, or code in some other language.
fn find_in_script(script: &str, depth: usize) -> Vec<Span> {
    let mut spans = text::find(script);
    let words = split(script);
    if depth < NESTING && words != [script] {
        for (word, found) in words.iter().zip(find_in_words(&words, depth + 1)) {
            spans.extend(found.into_iter().map(|span| span.shifted(range_in(script, word).start)));
        }
    }
    spans
}

/// The words of a script or the items of a list, without their quotes.
fn split(script: &str) -> Vec<&str> {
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

/// The secret in `word`, going by the words `before` it.
fn announced_value(before: &[&str], word: &str) -> Option<Span> {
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

fn short_option_value((programs, option): (&str, &str), before: &[&str], word: &str) -> Option<Span> {
    let is_separate = before.last() == Some(&option) && programs != ATTACHED_ONLY;
    let value =
        if is_separate { word } else { word.strip_prefix(option).filter(|value| !value.is_empty())? };
    Some(Span::certain(range_in(word, value)))
}

/// In an argument `name=value` the value is all the rest, spaces and quotes included.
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

fn whole_value(secrecy: Option<Secrecy>, value: &str) -> Option<Span> {
    let secrecy = secrecy.filter(|secrecy| secrecy.covers(value))?;
    Some(Span { bytes: 0..value.len(), is_certain: secrecy == Secrecy::Certain })
}

/// Whether `word` is the next option, and not a value that happens to start with a dash. After the name of a
/// certain secret, `-word` is taken for the value.
fn is_option(word: &str, secrecy: Option<Secrecy>) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    let is_long = name.starts_with("--") || secrecy != Some(Secrecy::Certain);
    name.starts_with('-')
        && (name.len() <= 2 || (is_long && name.chars().all(|c| c.is_ascii_lowercase() || "-_".contains(c))))
}
