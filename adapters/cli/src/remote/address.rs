//! Parses `[USER@]HOST:DIR` as scp does, and quotes paths for the remote shell.

use std::path::Path;

use anyhow::{Result, ensure};

/// A run's folder on another host.
#[derive(Debug, PartialEq)]
pub(crate) struct RemotePath {
    /// `HOST` or `USER@HOST`, as ssh takes it.
    pub host: String,
    pub folder: String,
}

impl RemotePath {
    /// Returns `None` for a local path, which is one that exists or has no colon before its first slash.
    pub(crate) fn parse(path: &Path) -> Result<Option<Self>> {
        let Some(text) = path.to_str().filter(|_| path.symlink_metadata().is_err()) else { return Ok(None) };
        // An IPv6 address has colons of its own, and brackets round it.
        let bracketed =
            text.split_once("]:").filter(|(host, _)| host.starts_with('[') || host.contains("@["));
        let split =
            bracketed.or(text.split_once(':')).filter(|(host, _)| !host.is_empty() && !host.contains('/'));
        let Some((host, folder)) = split else { return Ok(None) };
        let host = host.replacen('[', "", usize::from(bracketed.is_some()));
        // ssh would take a name that starts with a hyphen for an option.
        ensure!(
            host.split('@').all(|part| !part.is_empty() && !part.starts_with('-')),
            "'{host}' is not a valid host: the host name and the user name must not be empty or start with '-'"
        );
        Ok(Some(Self { host, folder: folder.into() }))
    }
}

/// Quotes a path as one word for the remote shell.
///
/// Quoting stops the shell from expanding `~`, so that becomes `.`: the shell starts in the home folder.
pub(crate) fn shell_word(path: &str) -> String {
    let path = match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!(".{rest}"),
        _ if path.is_empty() => ".".into(),
        _ => path.into(),
    };
    shell_words::quote(&path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_scp_reads_them() {
        let parse =
            |text: &str| RemotePath::parse(Path::new(text)).map(|found| found.map(|at| [at.host, at.folder]));
        for (text, parts) in [
            ("login:out", ["login", "out"]),
            ("me@login:/a:b/[c]:d", ["me@login", "/a:b/[c]:d"]),
            ("me@[::1]:out", ["me@::1", "out"]),
            ("login:", ["login", ""]),
        ] {
            assert_eq!(parse(text).unwrap(), Some(parts.map(String::from)));
        }
        assert!(["out", "./a:b", "/runs/12:00", ":out"].iter().all(|text| parse(text).unwrap().is_none()));
        assert!(["-v:out", "me@-v:out", "[-v]:out", "me@:out"].iter().all(|text| parse(text).is_err()));
        assert_eq!(["~/a b", "~", "", "$x"].map(shell_word), ["'./a b'", ".", ".", "'$x'"]);
    }
}
