//! x

use crate::sandbox::Sandbox;

/// The lowest `ulimit -v`, in KiB and to the next MiB, under which the system can start the command.
pub fn least_address_space(sandbox: &Sandbox) -> u64 {
    let starts =
        |kib: &u64| sandbox.run(&format!("ulimit -c 0 -v {kib}; exec rankscope --version")).code == 0;
    let limits: Vec<u64> = (1..1024).map(|mib| mib << 10).collect();
    limits[limits.partition_point(|kib| !starts(kib))]
}

/// Writes every report and export of `out` to a file in `shown`, and searches those.
pub fn assert_no_command_shows_a_secret(sandbox: &Sandbox) {
    sandbox
        .run(
            "mkdir shown; rankscope report out >shown/text; rankscope report out --json >shown/json
             rankscope report out --watch --json >shown/watch; rankscope compare out out --json >shown/compare
             for it in metrics-csv perfetto; do rankscope export out --format $it -o shown/$it; done
             rankscope export out --format extrap --parameters ranks -o shown/extrap",
        )
        .clean();
    let search = sandbox.run("grep -rl hush shown");
    assert_eq!((search.code, &*search.stdout), (1, ""));
}
