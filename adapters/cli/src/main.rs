//! The `rankscope` command. It needs no MPI; only `run` needs a `librankscope`.

mod arguments;
mod compare;
mod control;
mod doctor;
mod export;
mod library;
mod pulse;
mod recording;
mod remote;
mod render;
mod report;
mod resources;
mod run;
mod runs;
mod show;

use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use rankscope_log::log;
use rankscope_os::launcher;

use crate::arguments::{Cli, Verb};

#[global_allocator]
static ALLOCATOR: resources::Allocator = resources::Allocator;

const ABOVE_LIMIT: u8 = 1;
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    resources::report_thread_failures();
    let verb = match Cli::try_parse_from(arguments::attach_bool_values(std::env::args_os())) {
        Ok(cli) => cli.verb,
        Err(help)
            if !help.use_stderr() || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            help.exit()
        }
        Err(error) => return fail(&arguments::in_one_line(&error)),
    };
    let result = match verb {
        Verb::Run(arguments) => run::run(&arguments).map(|never| match never {}),
        Verb::View { source, remote_command, view } => show::view(source, &remote_command, &view),
        Verb::Snapshot { source, output, step, size, view } => {
            show::snapshot(source, step, size, &view, &output)
        }
        Verb::Animate { source, output, frames, fps, size, view } => {
            show::animate(source, (frames, fps), size, &view, &output)
        }
        Verb::Report { source, filter: true, .. } => report::filter(&source),
        Verb::Report { source, json, watch: true, .. } => report::watch(&source, json),
        Verb::Report { source, json, .. } => report::report(&source, json),
        Verb::Compare(arguments) => match compare::compare(arguments) {
            Ok(false) => return ExitCode::from(ABOVE_LIMIT),
            passed => passed.map(drop),
        },
        Verb::Export { source, study, format, output } => {
            export::export(&source, &study, format, output.as_deref())
        }
        Verb::Control(arguments) => control::control(arguments),
        Verb::Doctor => doctor::doctor(),
        Verb::Completions { shell } => arguments::print_completions(shell),
        Verb::Serve { source, from } => remote::serve(&source, from),
        Verb::Render { source, display } => render::render(&source, display),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // As with `rankscope report DIR | head`.
        Err(error)
            if error.downcast_ref().map(std::io::Error::kind) == Some(std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => fail(&format!("{error:#}")),
    }
}

/// Under a launcher every rank tends to fail alike. The others give rank 0 time to speak, upon which the
/// launcher ends them; one that fails alone still gets its say.
fn fail(message: &str) -> ExitCode {
    if !launcher::speaks() {
        std::thread::sleep(std::time::Duration::from_secs(5));
    }
    log(message);
    ExitCode::from(BAD_INPUT)
}
