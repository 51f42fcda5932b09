//! Tests of how options are read from a config file, from code and from variables.

use std::time::Duration;

use rankscope_config::options::{Display, ImageSize, Options};

/// Resolves options with a config file of this text. In the problems, the file's path is replaced by `FILE`.
fn resolve(config: &str, code: &[(&str, &str)], variables: &[(&str, &str)]) -> (Options, Vec<String>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config).unwrap();
    let path = file.path().to_str().unwrap();
    let code: Vec<_> =
        [("config", path)].iter().chain(code).map(|&(name, value)| (name.into(), value.into())).collect();
    let variable =
        |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
    let (options, problems) = Options::resolve(&code, variable);
    (options, problems.iter().map(|problem| problem.replace(path, "FILE")).collect())
}

#[test]
fn variables_win_over_code_and_code_over_the_file() {
    let config = "output = 'file'\ndisplay = 'none'\nsnapshot-steps = 7";
    let (options, problems) =
        resolve(config, &[("output", "code"), ("display", "window")], &[("RANKSCOPE_OUTPUT", "variable")]);
    assert_eq!(problems, [""; 0]);
    assert_eq!(
        (options.output.to_str(), options.display, options.snapshot_steps),
        (Some("variable"), Display::Window, 7)
    );
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let config = "\u{feff}# mine\r\n\r\n  Display=\"HEADLESS \"\r\nsnapshot_seconds = 0.5\r\nSNAPSHOT_SIZE = '800 X 600'";
    let (options, problems) = resolve(config, &[], &[("RANKSCOPE_DISPLAY", "")]);
    assert_eq!(problems, [""; 0]);
    assert_eq!(options.display, Display::Headless);
    assert_eq!(
        (options.snapshot_interval, options.snapshot_size),
        (Some(Duration::from_millis(500)), ImageSize([800, 600]))
    );
}

#[test]
fn a_problem_names_its_source_and_cause_and_changes_nothing_else() {
    let (options, problems) = resolve("display = 'none'\ndispaly = 1", &[], &[("RANKSCOPE_DISPLAY", "tv")]);
    assert_eq!(options.display, Display::None);
    assert!(problems[0].starts_with("FILE: there is no option 'dispaly'; `rankscope run --help` lists them"));
    assert_eq!(
        problems[1],
        "RANKSCOPE_DISPLAY: 'tv' is not a valid value for display: expected auto, window, headless or none"
    );
    assert!(resolve("\n\ndisplay = headless", &[], &[]).1[0].starts_with("FILE: line 3: "));
    assert_eq!(
        resolve("snapshot-steps = 1\nsnapshot_steps = 2", &[], &[]).1,
        ["FILE: 'snapshot_steps' is set twice"]
    );
}

#[test]
fn the_log_variable_takes_only_debug() {
    let problems = |value| resolve("", &[], &[("RANKSCOPE_LOG", value)]).1;
    assert_eq!(["debug", " DEBUG ", ""].map(problems).concat(), [""; 0]);
    assert_eq!(problems("1"), ["RANKSCOPE_LOG: '1' is not a valid value: expected debug, or leave it unset"]);
}

#[test]
fn carriage_returns_and_no_break_spaces_read_like_the_clean_file() {
    let clean = "# mine\ndisplay = 'none'\nsnapshot-steps = 7\n";
    for config in [clean.replace('\n', "\r"), clean.replace(' ', "\u{a0}")] {
        let (options, problems) = resolve(&config, &[], &[]);
        assert_eq!(problems, [""; 0]);
        assert_eq!((options.display, options.snapshot_steps), (Display::None, 7));
    }
    assert_eq!(resolve("output = 'a\u{a0}b'", &[], &[]).0.output.to_str(), Some("a\u{a0}b"));
    assert!(resolve("\r\rdisplay = headless", &[], &[]).1[0].starts_with("FILE: line 3: "));
}
