//! `rankscope model`: fits scaling laws to several runs, and predicts another.
//!
//! A *parameter* is a number that differs between the runs. A *task* is a named, timed part of the program.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use rankscope_analysis::scaling::{MeasuredRun, Model, Request};
use rankscope_config::options::ImageSize;
use rankscope_config::view::Theme;
use rankscope_dashboard::ModelView;
use rankscope_report::model::{json, page, task_filter, text};
use rankscope_viewer::ImageRenderer;

use crate::option_flags::OptionFlags;
use crate::output::Output;
use crate::progress::with_spinner;
use crate::source::Source;
use crate::{drawing, recording, runs};

const EXAMPLES: &str = "\
Examples:
  rankscope model ranks-* --predict ranks=4096
  rankscope model n4 n6 n8 n10 n12 --parameter n=4,6,8,10,12 --predict n=24 -o model.png
  rankscope model runs/* --parameter ranks --parameter cells --predict ranks=512,cells=1e9
  rankscope model ranks-* --predict ranks=4096 --faster flux=3";

#[derive(Args)]
#[command(before_help = EXAMPLES, mut_arg("folder", |first| first.index(1).help("The first run")))]
pub(crate) struct ModelArgs {
    #[command(flatten)]
    first: Source,
    /// The other runs. Each parameter needs five values or more, and runs with equal values are repeats
    #[arg(index = 2, value_name = "DIR", value_hint = ValueHint::AnyPath)]
    others: Vec<PathBuf>,
    /// A parameter: ranks, numeric metadata, or a name with each run's value. Give it twice for two [default: those of --predict, or ranks]
    #[arg(long, value_name = "NAME[=V,V,…]", value_parser = parse_parameter)]
    parameter: Vec<(String, Option<Vec<f64>>)>,
    /// The run to predict [default: twice the greatest value of the first parameter]
    #[arg(long, value_name = "NAME=V", value_delimiter = ',', value_parser = parse_target)]
    predict: Vec<(String, f64)>,
    /// Also predict the run with this task, function, MPI call or file faster by FACTOR, or else by 2
    #[arg(long, value_name = "PART[=FACTOR]", value_parser = parse_speed_up)]
    faster: Vec<(String, f64)>,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Print a config file for the predicted run, which keeps the tasks that will matter there and excludes the others
    #[arg(long, conflicts_with = "json")]
    filter: bool,
    /// Also save the model as a PNG (.png) or as a page (.html)
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The width and height of the PNG, in pixels [default: 1920x1080]
    #[arg(long, value_name = "WxH")]
    size: Option<ImageSize>,
    /// The colours of the PNG or the page: dark or light
    #[arg(long, value_name = "THEME")]
    theme: Option<Theme>,
}

fn parse_number(text: &str) -> Result<f64, String> {
    text.trim().parse().map_err(|_| format!("'{}' is not a number", text.trim()))
}

fn parse_parameter(text: &str) -> Result<(String, Option<Vec<f64>>), String> {
    let (name, values) = text.split_once('=').map_or((text, None), |(name, values)| (name, Some(values)));
    if name.trim().is_empty() || name.contains(',') {
        return Err(
            "expected one name, as in ranks or n=4,6,8,10,12; for two parameters, give the option twice"
                .into(),
        );
    }
    let numbers = |list: &str| {
        list.split([',', ' ', '\n']).filter(|it| !it.trim().is_empty()).map(parse_number).collect()
    };
    Ok((name.trim().into(), values.map(numbers).transpose()?))
}

fn parse_target(text: &str) -> Result<(String, f64), String> {
    let (name, value) = text.split_once('=').ok_or("expected a name and a value, as in ranks=4096")?;
    Ok((name.trim().into(), parse_number(value)?))
}

fn parse_speed_up(text: &str) -> Result<(String, f64), String> {
    // A name may have an equals sign, as `operator=` has.
    match text.rsplit_once('=').and_then(|(name, factor)| Some((name, parse_number(factor).ok()?))) {
        Some((name, factor)) if (1e-3..=1e6).contains(&factor) => Ok((name.trim().into(), factor)),
        Some(_) => Err("the factor must lie between 0.001 and 1000000".into()),
        None => Ok((text.trim().into(), 2.0)),
    }
}

pub(crate) fn model(mut args: ModelArgs) -> Result<()> {
    let format =
        args.output.as_deref().map(|path| drawing::check_format(path, &["png", "html"])).transpose()?;
    let options =
        format.map(|_| drawing::resolve_options(&OptionFlags(Vec::new()), &mut args.first)).transpose()?;
    let (inputs, request) = (
        runs::name_runs(&args.first, &args.others)?,
        Request { parameters: args.parameter, target: args.predict },
    );
    request.check(inputs.len())?;
    let measure = |input: &runs::NamedRun| {
        let recording = input.load_range(recording::load)?;
        Ok(MeasuredRun::new(input.name.clone(), &recording.run, &recording.slice)?)
    };
    let measured = inputs.iter().map(measure).collect::<Result<_>>()?;
    let model = with_spinner("fitting the laws", || Model::new(measured, &request))?;
    let prediction = model.predict(&args.faster)?;
    model.warnings().into_iter().for_each(recording::warn_once);

    let warnings = recording::printed_warnings();
    let printed = match (args.filter, args.json) {
        (true, _) => task_filter(&prediction)
            .context("these runs have no tasks to filter; hooks and -finstrument-functions make tasks")?,
        (_, true) => json(&prediction, &Vec::from_iter(inputs.iter().map(runs::NamedRun::path)), &warnings)?,
        _ => text(&prediction),
    };
    // The file comes first, because a closed pipe ends the command.
    if let Some((path, options)) = args.output.as_deref().zip(options) {
        let is_page = format == Some("html");
        let usual_theme =
            if is_page { rankscope_report::page_view(&options).theme } else { options.view.theme };
        let view = ModelView { prediction: &prediction, theme: args.theme.unwrap_or(usual_theme) };
        if is_page {
            let mut out = Output::new(Some(path));
            out.write_all(page(&view, &warnings).as_bytes())?;
            out.finish()?;
        } else {
            let size = args.size.unwrap_or(options.snapshot_size);
            ImageRenderer::new(&options.graphics)?
                .save_drawing(view.theme, size, path, &mut |ui| view.draw(ui))?;
        }
    }
    Ok(writeln!(std::io::stdout(), "{printed}")?)
}
