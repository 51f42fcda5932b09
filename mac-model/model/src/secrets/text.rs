//! Finds secrets that must be masked inside a piece of text: in assignments, in URLs, and by their own format.

use std::ops::Range;

use super::names::{Secrecy, is_in, is_name_character, secrecy};
use super::span::Span;

/// The prefixes of the tokens of GitHub, GitLab, Slack, AWS, Google, Hugging Face, OpenAI, Stripe, PyPI, npm,
/// Docker and Vault.
const TOKEN_PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- xoxb- xoxp- xoxa- xoxs- xapp- \
    AKIA ASIA AIza ya29. hf_ sk- sk_live_ sk_test_ rk_live_ pypi- npm_ dckr_pat_ hvs.";
/// Each of those tokens has at least this many letters and digits in a row, which a file name seldom has.
const RANDOM_RUN: usize = 10;
const SHORTEST_TOKEN: usize = 20;
/// In a URL that starts with one of these, the rest is the credential.
const WEBHOOKS: [&str; 2] = ["hooks.slack.com/services/", "discord.com/api/webhooks/"];
const QUOTES: [char; 2] = ['"', '\''];

/// Returns the positions of all secrets in `text`.
pub(super) fn find(text: &str) -> Vec<Span> {
    let mut spans = assignments(text);
    spans.extend(logins(text).chain(tokens(text)).chain(private_keys(text)).map(Span::certain));
    spans
}

/// Returns the byte range of `part` within `text`, of which `part` must be a substring.
pub(super) fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Returns the length of the text before the first unescaped `quote` in `rest`.
pub(super) fn quoted_length(rest: &str, quote: &str) -> Option<usize> {
    let is_escaped = |at: usize| rest[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
    rest.match_indices(quote).map(|(at, _)| at).find(|&at| !is_escaped(at))
}

/// Finds the secrets in `name=value` and `name: value`, as in scripts, queries, connection strings, headers and
/// JSON.
fn assignments(text: &str) -> Vec<Span> {
    let (mut spans, mut done) = (Vec::new(), 0);
    for (at, separator) in text.match_indices(['=', ':']) {
        if at < done {
            continue;
        }
        let left_side = text[..at].trim_end_matches(' ');
        let unquoted = left_side.trim_end_matches(['"', '\'', '\\', ']']);
        let (before, name) = unquoted.split_at(unquoted.trim_end_matches(is_name_character).len());
        let after = &text[at + 1..];
        // A list of paths, a C++ name and a URL have colons too.
        let is_in_path = before.len() > 1 && before.ends_with('/');
        if separator == ":" && (is_in_path || after.starts_with(':') || after.starts_with("//")) {
            continue;
        }
        let lower = name.to_ascii_lowercase();
        let is_in_query = before.ends_with(['?', '&']);
        let is_signature = is_in_query && (is_in("key sig code", &lower) || lower.ends_with("signature"));
        let Some(secrecy) = is_signature.then_some(Secrecy::Certain).or_else(|| secrecy(name)) else {
            continue;
        };
        let rest = after.trim_start_matches(['=', '>']);
        // In `PASSWORD= ./solver` the value is empty.
        let is_spaced = separator == ":" || left_side.len() < at;
        let rest = if is_spaced { rest.trim_start_matches(' ') } else { rest };
        let is_header = lower.ends_with("authorization") || lower == "cookie";
        // After `; ` a name in capitals is a shell variable.
        let is_in_connection_string =
            before.ends_with(';') || (before.ends_with("; ") && name.contains(char::is_lowercase));
        let value = value(rest, |c| match c {
            _ if is_header => c == '\n',
            _ if is_in_query => c.is_whitespace() || "&#".contains(c),
            _ if is_in_connection_string => ";\n".contains(c),
            ',' | '}' => unquoted.len() < left_side.len() || before.ends_with(','),
            _ => c.is_whitespace(),
        });
        let value = match value.split_once(' ') {
            Some((scheme, credential)) if is_in("bearer basic token", &scheme.to_ascii_lowercase()) => {
                credential
            }
            _ => value,
        };
        let bytes = range_in(text, value);
        if secrecy.applies_to(value) {
            done = bytes.end;
            spans.push(Span { bytes, is_certain: secrecy == Secrecy::Certain });
        }
    }
    spans
}

/// Returns the value at the start of `rest`, without its quotes. An unquoted value stops at a character that `ends`
/// accepts.
fn value(rest: &str, ends: impl Fn(char) -> bool) -> &str {
    let pairs = [("\\\"", "\\\""), ("\"", "\""), ("'", "'"), ("{", "}"), ("[", "]")];
    let quoted = pairs.iter().find_map(|(open, close)| Some((rest.strip_prefix(open)?, close)));
    let mut unquoted_from = 0;
    if let Some((inside, close)) = quoted {
        let Some(length) = quoted_length(inside, close) else { return inside };
        let after = &inside[length + close.len()..];
        // A shell joins `'it'\''s'` into one word.
        if after.chars().next().is_none_or(|c| c.is_whitespace() || ",;&)]}\"'".contains(c)) {
            return &inside[..length];
        }
        unquoted_from = rest.len() - after.len();
    }
    let closes_outer_quote = |at: usize, c: char| {
        QUOTES.contains(&c) && rest[at + 1..].chars().next().is_none_or(|next| " ,;)]}\"'".contains(next))
    };
    let mut characters = rest.char_indices().skip_while(|&(at, _)| at < unquoted_from);
    let end = characters.find(|&(at, c)| ends(c) || (unquoted_from == 0 && closes_outer_quote(at, c)));
    rest[..end.map_or(rest.len(), |(at, _)| at)].trim_end_matches(';')
}

/// Finds the passwords in `scheme://user:password@host`, with or without the scheme, and the paths of webhooks.
fn logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    let words = text.split(|c: char| c.is_whitespace() || c == '"');
    let secrets = words.flat_map(|word| {
        let mut pieces = word.split("://");
        pieces.next().and_then(login_without_scheme).into_iter().chain(pieces.filter_map(url_credential))
    });
    secrets.map(|secret| range_in(text, secret))
}

/// Returns the password or token in `url`, which is the text that follows `://`.
fn url_credential(url: &str) -> Option<&str> {
    if let Some(path) = WEBHOOKS.iter().find_map(|start| url.strip_prefix(start)) {
        return Some(path.trim_end_matches(QUOTES));
    }
    let authority = url.split(['/', '?', '#']).next()?;
    match authority.rsplit_once('@') {
        Some((login, _)) => match login.split_once(':') {
            Some((token, "" | "x-oauth-basic")) => Some(token),
            Some((_, password)) => Some(password),
            None => (login.len() >= SHORTEST_TOKEN).then_some(login),
        },
        // People leave a `/` or `#` in a password unescaped.
        None => {
            let (host, port) = authority.split_once(':')?;
            let has_port = host.starts_with('[') || port.parse::<u16>().is_ok();
            url[host.len() + 1..].rsplit_once('@').map(|(password, _)| password).filter(|_| !has_port)
        }
    }
}

/// Returns the password in `user:password@host`, or in Oracle's `jdbc:oracle:thin:user/password@host`.
fn login_without_scheme(word: &str) -> Option<&str> {
    let (login, host) = word.rsplit_once('@')?;
    if let Some((_, login)) = login.split_once("jdbc:oracle:") {
        return Some(login.split_once('/')?.1);
    }
    let (user, password) = login.split_once(':')?;
    let user = user.rsplit(['=', '\'']).next()?;
    let is_image_digest = host.starts_with("sha256:");
    let is_user = !user.is_empty() && user != "mailto" && user.chars().all(is_name_character);
    (is_user && !is_image_digest && !password.starts_with('/')).then_some(password)
}

/// Finds tokens with a well-known prefix, and JSON Web Tokens.
fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_random = |run: &str| run.len() >= RANDOM_RUN && !run.chars().all(|c| c.is_ascii_lowercase());
    let is_token = move |word: &&str| {
        let tail = TOKEN_PREFIXES.split(' ').find_map(|prefix| word.strip_prefix(prefix));
        let is_jwt = word.starts_with("eyJ") && word.matches('.').count() >= 2;
        is_jwt || tail.is_some_and(|tail| tail.split(['-', '_', '.']).any(is_random))
    };
    let words = text.split(|c| !is_name_character(c)).filter(|word| word.len() >= SHORTEST_TOKEN);
    words.filter(is_token).map(|token| range_in(text, token))
}

/// Finds the bodies of PEM blocks that hold a private key.
fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (_, body) = block.split_once("-----").filter(|(label, _)| label.contains("PRIVATE KEY"))?;
        Some(range_in(text, body.split("-----END").next()?))
    })
}
