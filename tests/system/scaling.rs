//! The accuracy of `rankscope model`: against Extra-P on the same synthetic data, and against real runs that it has not seen.

use fastrand::Rng;
use rankscope_tests::generated_laws::{COMMON_FACTORS, GeneratedLaw, extrap_factors, write_laws};
use rankscope_tests::{Mpi, Sandbox};
use serde_json::Value;

const LAWS: usize = 1000;

fn json(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&sandbox.run(line).ok().stdout).unwrap()
}

#[test]
fn the_leading_term_is_right_at_least_as_often_as_extraps() {
    let families = [("common", COMMON_FACTORS.into()), ("all of Extra-P's", extrap_factors())];
    let cases = families.iter().flat_map(|family| [(family, 1), (family, 5)]);
    for (seed, ((family, factors), repeats)) in (100..).zip(cases) {
        let (sandbox, mut random) = (Sandbox::new(Mpi::Open), Rng::with_seed(seed));
        let points =
            Vec::from_iter([4.0, 8.0, 16.0, 32.0, 64.0].repeat(repeats).into_iter().map(|n| vec![n]));
        let laws = GeneratedLaw::draw(LAWS, factors, &points[0], &mut random);
        write_laws(&sandbox.path(""), &laws, &points, &mut random);
        let ours = json(&sandbox, "rankscope model run-* --predict n=128 --json");
        sandbox.run("rankscope export run-* --format extrap | grep -v max_time > runs.jsonl").clean();
        let script = "$SOURCE/tests/fixtures/consumers/read_extrap.py";
        let theirs = json(
            &sandbox,
            &format!("PYTHONPATH=$BUILT/../consumers MPLCONFIGDIR=. $PYTHON {script} runs.jsonl"),
        );
        let mut counts = [0; 3];
        for part in ours["parts"].as_array().unwrap() {
            let Some(number) = part["name"].as_str().unwrap().strip_prefix("part ") else { continue };
            let law = &laws[number.parse::<usize>().unwrap()];
            let is_right = |power: &Value, logs: &Value| {
                let [power, logs] = [power, logs].map(|it| it.as_f64().unwrap_or(0.0));
                (power - law.factors[0].0).abs() < 1e-6 && logs == f64::from(law.factors[0].1)
            };
            let (own, other) = (
                &part["laws"]["time"]["terms"][0],
                &theirs[format!("time of run->compute->part {number}")][0],
            );
            let [low, high] = [0, 1].map(|end| part["time_interval_s"][end].as_f64().unwrap() * 1e9);
            counts[0] += usize::from(is_right(&own["powers"]["n"], &own["logs"]["n"]));
            counts[1] += usize::from(is_right(&other["polynomial"], &other["logarithm"]));
            counts[2] += usize::from((low..=high).contains(&law.at(&[128.0])));
        }
        let [own, other, covered] = counts;
        println!(
            "{family}, {repeats} at each point: rankscope {own}, Extra-P {other}, inside the interval {covered}, of {LAWS}"
        );
        assert!(own >= other && other > 0 && covered >= LAWS * 9 / 10);
    }
}

/// Records `program` three times at each of the `sizes`, and models all but the last size. Returns by what fraction the
/// prediction misses that size's elapsed time, which is the median of its runs, and its bytes.
fn errors(sandbox: &Sandbox, sizes: [u32; 6], program: impl Fn(u32) -> String) -> [f64; 2] {
    for (repeat, n) in (0..3).flat_map(|repeat| sizes.map(|n| (repeat, n))) {
        sandbox
            .run(&format!("mpirun -n 2 rankscope run --display none -o n{n}-{repeat} -- {}", program(n)))
            .ok();
    }
    let (known, target) = (&sizes[..5], sizes[5]);
    let folders = Vec::from_iter(known.iter().map(|n| format!("n{n}-*"))).join(" ");
    let values = Vec::from_iter(known.iter().map(|n| format!("{n},{n},{n}"))).join(",");
    let model = json(
        sandbox,
        &format!("rankscope model {folders} --parameter n={values} --predict n={target} --json"),
    );
    let mut elapsed_s =
        [0, 1, 2].map(|repeat| sandbox.report(&format!("n{target}-{repeat}"))["elapsed_s"].as_f64().unwrap());
    elapsed_s.sort_by(f64::total_cmp);
    let sent = ["p2p", "collective"]
        .into_iter()
        .flat_map(|kind| sandbox.matrix(&format!("n{target}-0"), kind).into_values());
    let truth = [("elapsed_s", elapsed_s[1]), ("bytes", sent.map(|pair| pair.1 as f64).sum())];
    let errors = truth.map(|(name, truth)| model["prediction"][name].as_f64().unwrap() / truth - 1.0);
    println!("{}: the errors are {errors:.3?} of {truth:?}; {}", program(target), model["message"]);
    errors.map(f64::abs)
}

#[test]
fn a_planted_program_is_predicted_at_twice_its_size_from_samples_and_from_tasks() {
    for flags in ["", "-finstrument-functions"] {
        let sandbox = Sandbox::exclusive(Mpi::Open);
        sandbox.build(&format!("mpicc -O2 -g {flags} $SOURCE/examples/laws-c/laws.c -o laws"));
        let [time, bytes] = errors(&sandbox, [4, 6, 8, 10, 12, 24], |n| format!("./laws {n} 50"));
        assert!(time <= 0.1 && bytes <= 1e-6, "{flags}");
    }
}

#[test]
fn lammps_is_predicted_at_four_times_the_atoms() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.run("sed 's/0 10/0 $n/g' /usr/share/lammps/examples/melt/in.melt > in.melt").ok();
    let [time, bytes] =
        errors(&sandbox, [8, 10, 12, 14, 17, 27], |n| format!("lmp -in in.melt -var n {n} -screen none"));
    assert!(time <= 0.15 && bytes <= 0.05);
}
