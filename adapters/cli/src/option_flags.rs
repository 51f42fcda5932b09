//! Turns the table of options in `rankscope-config` into command-line flags.
//!
//! Each option can also be set by a `RANKSCOPE_*` variable or in a config file. A flag that is given is kept under
//! the name of its variable, so that `run` can pass it on to the program.

use std::ffi::OsString;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use rankscope_config::options::{OptionSpec, Options, SPECS, VIEW_SPECS, all_specs};

/// The flags that were given, each as the name of its variable and its value.
///
/// With `ALL`, there is a flag for every option of a run. Without it, there are only those that affect drawing.
pub(crate) struct OptionFlags<const ALL: bool>(pub Vec<(String, String)>);
/// The flags of the subcommands that draw.
pub(crate) type ViewFlags = OptionFlags<false>;

impl<const ALL: bool> OptionFlags<ALL> {
    fn specs() -> impl Iterator<Item = &'static OptionSpec> {
        SPECS.iter().filter(|spec| ALL || matches!(spec.name, "graphics" | "config")).chain(VIEW_SPECS)
    }

    /// Combines the flags with the variables and the config file, in that order of precedence.
    ///
    /// Also returns a message for each bad value in the latter two. The flags were checked when they were parsed.
    pub(crate) fn resolve(&self) -> (Options, Vec<String>) {
        Options::resolve(&[], |name| {
            let flag = self.0.iter().find(|(variable, _)| variable == name);
            flag.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
        })
    }
}

impl<const ALL: bool> Args for OptionFlags<ALL> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::specs().map(|spec| {
            let flag = Arg::new(spec.name).long(spec.name).value_name(spec.placeholder).help(spec.help);
            let flag = flag.value_parser(|text: &str| spec.check(text).map(|()| text.to_owned()));
            let is_view_option = VIEW_SPECS.iter().any(|other| other.name == spec.name);
            let flag = if is_view_option { flag.help_heading("What is shown") } else { flag };
            match spec.name {
                "colour-by" => flag.alias("color-by"),
                "orbit" => flag.allow_hyphen_values(true),
                "output" => flag.short('o'),
                _ if is_bool(spec) => flag.num_args(0..=1).require_equals(true).default_missing_value("1"),
                _ => flag,
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const ALL: bool> FromArgMatches for OptionFlags<ALL> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = Self::specs()
            .filter_map(|spec| Some((spec.variable(), matches.get_one::<String>(spec.name)?.clone())));
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

fn is_bool(spec: &OptionSpec) -> bool {
    spec.placeholder == "BOOL"
}

/// Rewrites `--disable 1` as `--disable=1` in the command line, before clap parses it.
///
/// The value of a BOOL flag may be left out, and clap cannot tell a value from the program or folder that follows
/// the flag. The arguments of the program that `run` starts are left as they are.
pub(crate) fn attach_bool_values(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<OsString> = words.collect();
    let is_run = words.get(1).is_some_and(|subcommand| subcommand == "run");
    // The command's name and the subcommand come first.
    let mut at = 2;
    while let [flag, next, rest @ ..] = words.get(at..).unwrap_or_default() {
        let (flag, next) = (flag.to_string_lossy(), next.to_string_lossy());
        if flag == "--" || (is_run && !flag.starts_with('-')) {
            break;
        }
        match all_specs().find(|spec| is_bool(spec) && flag.strip_prefix("--") == Some(spec.name)) {
            // The last word of `run --disable true` is the program.
            Some(spec) if spec.check(&next).is_ok() && !(is_run && rest.is_empty()) => {
                words[at] = format!("{flag}={next}").into();
                words.remove(at + 1);
            }
            // Every other option of `run` takes a value. It is skipped, so that it is not taken for the program.
            None if is_run && (flag == "-o" || (flag.starts_with("--") && !flag.contains('='))) => at += 1,
            _ => {}
        }
        at += 1;
    }
    words
}
