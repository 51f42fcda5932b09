//! Decides from the name of an option, a variable or a field whether its value is a secret that must be masked.
//!
//! The word lists are strings with a space between their words.

/// A word that ends in one of these names a secret, as `PGPASSWORD` does.
const SECRET_ENDINGS: &str = "password passwords passwd passphrase passcode secret authorization apikey \
    accesskey secretkey privatekey authtoken accesstoken apitoken sshpass dbpass storepass keypass";
/// As the last word of a name, each of these sometimes means a secret and sometimes does not.
const AMBIGUOUS: &str = "key pass pwd pw passin passout auth oauth bearer jwt cookie credential credentials \
    creds secrets pat otp sas";
/// After one of these, `key` or `pass` certainly means a secret.
const CREDENTIAL_KINDS: &str = "api access account admin app auth client db encryption licence license \
    master private root shared signing subscription user";
/// After these, `token`, `key` and `pass` belong to a parser, a language model, a table or a filter.
const OTHER_KINDS: &str = "max min num per eos bos pad unk sep cls mask start stop end sort primary foreign \
    partition group cache public pub low high band";
/// A name that ends in one of these describes a secret without holding it, as `password-file` does.
const DESCRIPTIONS: &str = "file files filename path dir name id env var fd stdin prompt command cmd url type \
    mode method policy length len size count limit ttl txt json yaml yml dat in";
/// A name that starts with one of these is a switch without a value, as `no-password` is.
const SWITCHES: &str = "no ask prompt";
/// A value with one of these extensions is taken for a file name.
const FILE_ENDINGS: &str = "pem key crt p12 json txt yaml yml toml ini conf cfg dat";

/// How sure it is that a name introduces a secret.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Secrecy {
    /// The value is a secret unless it is a constant such as `true`.
    Certain,
    /// The value is a secret unless it is a constant, a path or a small number.
    Ambiguous,
}

impl Secrecy {
    /// Returns whether `value`, after a name of this secrecy, must be masked.
    pub(super) fn applies_to(self, value: &str) -> bool {
        let is_constant = is_in("true false yes no on off none null", &value.to_ascii_lowercase());
        let is_small_number = value.parse::<f64>().is_ok_and(|number| number.abs() < 1000.0);
        let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
            || value.rsplit_once('.').is_some_and(|(_, ending)| is_in(FILE_ENDINGS, ending));
        !value.is_empty() && !is_constant && (self == Self::Certain || !(is_small_number || is_path))
    }
}

/// Returns whether `word` is in a list that has spaces between its words.
pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Returns whether `c` can be part of the name of an option or a variable.
pub(super) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// Returns how sure it is that `name` introduces a secret, or `None` for an ordinary name.
pub(super) fn secrecy(name: &str) -> Option<Secrecy> {
    // `-Dname` defines `name` for Java and CMake.
    let defined = name.strip_prefix("-D").and_then(secrecy_of_words);
    defined.or_else(|| secrecy_of_words(name))
}

fn secrecy_of_words(name: &str) -> Option<Secrecy> {
    let mut words = split_name(name);
    // A suffix that gives the encoding, as in `key_base64` or `key_b64`, does not change the meaning.
    words.pop_if(|last| is_in("value string hex base b", last));
    let (last, before) = words.split_last()?;
    let kind = before.last().map_or("", String::as_str);
    if is_in(DESCRIPTIONS, last) || is_in(SWITCHES, &words[0]) {
        return None;
    }
    if words.iter().any(|word| SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending))) {
        return Some(Secrecy::Certain);
    }
    if is_in(OTHER_KINDS, kind) {
        return None;
    }
    let is_credential = |pair: &[String]| is_in(CREDENTIAL_KINDS, &pair[0]) && is_in("key pass", &pair[1]);
    let is_run_together = ["key", "pass", "pwd", "pw"]
        .iter()
        .any(|end| last.strip_suffix(end).is_some_and(|kind| is_in(CREDENTIAL_KINDS, kind)));
    if last.ends_with("token") || is_run_together || words.windows(2).any(is_credential) {
        return Some(Secrecy::Certain);
    }
    let is_token_variable = name.contains("TOKEN_");
    (is_in(AMBIGUOUS, last) || is_token_variable).then_some(Secrecy::Ambiguous)
}

/// Splits a name such as `db.userPassword2` or `API_KEY` into lower-case words, without digits.
fn split_name(name: &str) -> Vec<String> {
    let (mut words, mut previous) = (Vec::<String>::new(), ' ');
    for c in name.chars() {
        let continues =
            previous.is_ascii_uppercase() || (previous.is_ascii_lowercase() && c.is_ascii_lowercase());
        match words.last_mut() {
            _ if !c.is_ascii_alphabetic() => {}
            Some(word) if continues => word.push(c.to_ascii_lowercase()),
            _ => words.push(c.to_ascii_lowercase().into()),
        }
        previous = c;
    }
    words
}
