//! `rankscope model` on synthetic recordings, whose laws are known.

use fastrand::Rng;
use rankscope_tests::generated_laws::{
    COMMON_FACTORS, GeneratedLaw, extrap_factors, write_laws, write_tasks,
};
use rankscope_tests::{Picture, Sandbox};
use serde_json::{Value, json};

const SIZES: [f64; 5] = [4.0, 8.0, 16.0, 32.0, 64.0];

fn model(sandbox: &Sandbox, arguments: &str) -> Value {
    serde_json::from_str(&sandbox.run(&format!("rankscope model {arguments} --json")).ok().stdout).unwrap()
}

fn part<'a>(model: &'a Value, name: &str) -> &'a Value {
    model["parts"].as_array().unwrap().iter().find(|part| part["name"] == name).expect(name)
}

fn contains(interval: &Value, value: f64) -> bool {
    (interval[0].as_f64().unwrap()..=interval[1].as_f64().unwrap()).contains(&value)
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() / expected - 1.0).abs() < 0.02, "{value} is not {expected}");
}

/// Writes a run `nN` for each size. `ranks` gives each rank's tasks, with their calls and their milliseconds.
fn write_sizes(sandbox: &Sandbox, ranks: impl Fn(f64) -> Vec<Vec<(&'static str, f64, f64)>>) {
    for n in SIZES {
        let in_ns = |tasks: Vec<(&str, f64, f64)>| {
            tasks.into_iter().map(|(name, calls, ms)| (name.into(), calls as u64, ms * 1e6)).collect()
        };
        write_tasks(
            &sandbox.path(&format!("n{n:02}")),
            "solver",
            &[("n", n)],
            &Vec::from_iter(ranks(n).into_iter().map(in_ns)),
        );
    }
}

#[test]
fn noisy_laws_are_found_and_their_intervals_hold_the_truth() {
    let repeated = |repeats: usize| Vec::from_iter(SIZES.repeat(repeats).into_iter().map(|n| vec![n]));
    let grid = Vec::from_iter(SIZES.into_iter().flat_map(|n| SIZES.map(|m| vec![n, m])));
    let narrow = Vec::from_iter([4.0, 6.0, 8.0, 10.0, 12.0].map(|n| vec![n]));
    // The last figure is the least share of right leading terms. With one parameter, it is above what Extra-P gets.
    let cases = [
        (COMMON_FACTORS.into(), repeated(1), 0.5),
        (COMMON_FACTORS.into(), repeated(5), 0.7),
        (COMMON_FACTORS.into(), narrow, 0.25),
        (COMMON_FACTORS.into(), grid, 0.9),
        (extrap_factors(), repeated(1), 0.3),
        (extrap_factors(), repeated(5), 0.55),
    ];
    for (seed, (factors, points, least_right)) in (0..).zip(cases) {
        let (sandbox, mut random) = (Sandbox::offline(), Rng::with_seed(seed));
        let laws = GeneratedLaw::draw(300, &factors, &points[0], &mut random);
        write_laws(&sandbox.path(""), &laws, &points, &mut random);
        let target = Vec::from_iter(points.last().unwrap().iter().map(|greatest| 2.0 * greatest));
        let predict =
            Vec::from_iter(["n", "m"].iter().zip(&target).map(|(name, value)| format!("{name}={value}")));
        let model = model(&sandbox, &format!("run-* --predict {}", predict.join(",")));
        let share = |holds: &dyn Fn(&GeneratedLaw, &Value) -> bool| {
            laws.iter()
                .enumerate()
                .filter(|(at, law)| holds(law, part(&model, &format!("part {at}"))))
                .count() as f64
                / 300.0
        };
        let right = share(&|law, part| {
            let leading = &part["laws"]["time"]["terms"][0];
            ["n", "m"].iter().zip(&law.factors).all(|(name, &(power, logs))| {
                leading["powers"][name] == power && leading["logs"][name] == logs
            })
        });
        let covered = share(&|law, part| contains(&part["time_interval_s"], law.at(&target) / 1e9));
        println!(
            "case {seed}: {right:.3} of the leading terms are right, and {covered:.3} of the intervals hold the truth"
        );
        assert!(right >= least_right && covered >= 0.9, "case {seed}: {right} {covered}");
        let true_s = laws.iter().map(|law| law.at(&target) / 1e9).sum();
        assert!(
            contains(&model["prediction"]["elapsed_interval_s"], true_s),
            "case {seed}: {true_s} {}",
            model["prediction"]
        );
    }
}

#[test]
fn a_sequence_adds_a_loop_multiplies_and_the_part_that_overtakes_is_named() {
    let sandbox = Sandbox::offline();
    write_sizes(&sandbox, |n| {
        vec![vec![
            ("setup", 1.0, 300.0),
            ("flux", 1.0, 100.0 * n),
            ("sweep", n * n, n * n * 1e-6 * n.powi(3)),
        ]]
    });
    let model = model(&sandbox, "n* --predict n=200 --faster sweep=4 --faster flux");
    assert_near(&model["prediction"]["elapsed_s"], 0.3 + 20.0 + 320.0);
    assert_eq!(part(&model, "sweep")["laws"]["time"]["text"], "[n²] × [1 ns·n³]");
    assert_eq!(part(&model, "sweep")["laws"]["calls"]["text"], "n²");
    assert_eq!([&model["dominant"]["name"], &model["dominant"]["since"]["name"]], ["sweep", "flux"]);
    assert_near(&model["dominant"]["since"]["size"], 100.0);
    assert_near(&part(&model, "sweep")["if_twice_as_fast_s"], 180.3);
    assert_near(&model["what_if"]["elapsed_s"], 0.3 + 10.0 + 80.0);

    let earlier = self::model(&sandbox, "n* --predict n=70");
    assert_eq!([&earlier["dominant"]["name"], &earlier["dominant"]["until"]["name"]], ["flux", "sweep"]);
    insta::assert_snapshot!(sandbox.run("rankscope model n* --predict n=200").clean().stdout);
}

#[test]
fn of_ranks_side_by_side_the_slowest_counts_even_if_it_waits_in_every_run() {
    let sandbox = Sandbox::offline();
    write_sizes(&sandbox, |n| vec![vec![("ocean", 1.0, 100.0 * n)], vec![("ice", 1.0, n * n)]]);
    let model = model(&sandbox, "n* --predict n=150 --faster ice=10");
    assert_near(&model["prediction"]["elapsed_s"], 22.5);
    assert_eq!(
        json!([model["dominant"]["name"], model["groups"][0]["rank"], part(&model, "ocean")["share"]]),
        json!(["ice", 1, null])
    );
    assert_near(&model["what_if"]["elapsed_s"], 15.0);
}

#[test]
fn a_rank_that_is_catching_up_in_the_same_task_gets_its_own_law() {
    let sandbox = Sandbox::offline();
    write_sizes(&sandbox, |n| vec![vec![("flux", 1.0, 4500.0)], vec![("flux", 1.0, n * n)]]);
    assert_near(&model(&sandbox, "n* --predict n=128")["prediction"]["elapsed_s"], 16.384);
}

#[test]
fn strong_scaling_with_a_master_turns_around() {
    let sandbox = Sandbox::offline();
    for ranks in [4, 8, 16, 32, 64] {
        let (all, work) = (f64::from(ranks), |name: &str, ms: f64| (name.to_owned(), 1, ms * 1e6));
        let mut each = vec![vec![work("flux", 8000.0 / all), work("sort", 3.0 * all.log2())]; ranks as usize];
        each[0] = vec![work("collect", all)];
        write_tasks(&sandbox.path(&format!("p{ranks}")), "solver", &[], &each);
    }
    let near = model(&sandbox, "p* --predict ranks=80");
    assert_near(&near["prediction"]["elapsed_s"], 0.1 + 0.003 * 80_f64.log2());
    assert_eq!(part(&near, "flux")["laws"]["time"]["text"], "8.00 s·ranks⁻¹");
    let far = model(&sandbox, "p*");
    assert_near(&far["prediction"]["elapsed_s"], 0.128);
    assert_eq!(
        json!([far["dominant"]["name"], far["prediction"]["at"]]),
        json!(["collect", { "ranks": 128.0 }])
    );
}

#[test]
fn the_filter_keeps_what_will_matter_and_not_what_matters_now() {
    let sandbox = Sandbox::offline();
    write_sizes(&sandbox, |n| {
        vec![vec![("read, once", 1.0, 500.0), ("flux", 1.0, 100.0 * n), ("pairs", 1.0, 1e-4 * n.powi(3))]]
    });
    let filter = sandbox.run("rankscope model n* --predict n=1000 --filter").clean().stdout;
    assert!(filter.ends_with("exclude = \"\"\"\nread? once\n\"\"\"\n"), "{filter}");
    assert!(
        sandbox
            .run("rankscope model n* --predict n=64 --filter")
            .clean()
            .stdout
            .ends_with("\"\"\"\npairs\n\"\"\"\n")
    );
}

#[test]
fn the_picture_and_the_page_show_the_model_and_a_name_stays_text() {
    let sandbox = Sandbox::offline();
    write_sizes(&sandbox, |n| vec![vec![("<script>\x1b[2J", 1.0, n * n), ("flux", 1.0, 50.0 * n)]]);
    let text = sandbox
        .run("rankscope model n* --predict n=128 -o page.html; rankscope model n* --predict n=128 -o a.png")
        .clean()
        .stdout;
    let page = std::fs::read_to_string(sandbox.path("page.html")).unwrap();
    assert!(
        !text.contains('\x1b')
            && page.contains("task &lt;script&gt;")
            && page.matches("<script>").count() == 1
    );
    assert!(page.contains(text.lines().next().unwrap()) && page.matches("<figure").count() == 4, "{text}");
    sandbox.run("rankscope model n* --predict n=256 -o b.png").clean();
    assert!(Picture::open(sandbox.path("a.png")).difference(&Picture::open(sandbox.path("b.png")), 8) > 0.02);
}

#[test]
fn what_cannot_be_modelled_is_refused_with_its_cause_and_what_is_doubtful_gets_a_warning() {
    let sandbox = Sandbox::offline();
    write_sizes(&sandbox, |n| vec![vec![("flux", 1.0, 10.0 * n * n), ("halo", 1.0, n), ("sort", 1.0, n)]]);
    let tasks = |names: &[&str]| [Vec::from_iter(names.iter().map(|&name| (name.to_owned(), 1, 1e7)))];
    write_tasks(&sandbox.path("other"), "climate", &[("n", 2.0)], &tasks(&["ocean", "ice", "land"]));
    write_tasks(&sandbox.path("rebuilt"), "solver-2", &[("n", 2.0)], &tasks(&["flux", "halo"]));
    for (arguments, words) in [
        ("n*", "5 or more values of ranks, and these have only 1;"),
        ("n04 n08 n16 n32 n32 --parameter n", "too few points"),
        ("n* other --parameter n", "other (climate) and n64 (solver) are runs of unlike programs"),
        ("n* --parameter size", "n04 has no metadata 'size'"),
        ("n* --parameter n=1,2,3", "3 values for 5 runs"),
        ("n* --parameter n=0,1,2,3,4", "n is 0"),
        ("n* --parameter n=1,2,x,4,5", "'x' is not a number"),
        ("n* --predict n=nan", "n is NaN"),
        ("n* --parameter n --predict m=2", "--predict names 'm'"),
        ("n* --predict a=1,b=2,c=3", "one or two parameters"),
        ("n* --parameter n --parameter cells=16,64,256,1024,4096", "n and cells change together"),
        ("n* --parameter n --faster flu", "no part is named 'flu'"),
        ("n* --parameter n -o model.pdf", ".png or .html"),
        ("n* $SOURCE/tests/fixtures/recordings/v3-deadlock", "did not finish"),
    ] {
        assert_eq!(
            sandbox.run(&format!("rankscope model {arguments}")).printed_once(words).code,
            2,
            "{arguments}"
        );
    }
    for (arguments, words) in [
        ("n* rebuilt --parameter n", "may be runs of unlike programs"),
        ("n* --parameter ' size = 16, 32, 4, 64, 8 '", "check the parameter's values and their order"),
        ("n* --predict n=1", "under half the least n"),
        ("n* --predict n=1e6", "15625 times the greatest n"),
    ] {
        assert!(model(&sandbox, arguments)["warnings"].to_string().contains(words), "{arguments}");
    }
}
