//! Checks of the `rankscope` command that tests with and without an installation both make.

use crate::sandbox::Sandbox;

/// Returns the lowest `ulimit -v` under which the system can start the command, in KiB and rounded up to a
/// MiB.
pub fn least_address_space(sandbox: &Sandbox) -> u64 {
    let starts =
        |kib: &u64| sandbox.run(&format!("ulimit -c 0 -v {kib}; exec rankscope --version")).code == 0;
    let limits: Vec<u64> = (1..1024).map(|mib| mib << 10).collect();
    limits[limits.partition_point(|kib| !starts(kib))]
}

/// Writes every report and export of the recording `out` into the folder `shown`, and asserts that none
/// contains "hush", with which every made-up secret starts.
pub fn assert_no_command_shows_a_secret(sandbox: &Sandbox) {
    sandbox
        .run(
            "mkdir shown; rankscope report out >shown/text; rankscope report out --json >shown/json
             rankscope report out -o shown/page.html; rankscope report out --watch --json >shown/watch; rankscope compare out out --json >shown/compare
             for it in metrics-csv perfetto; do rankscope export out --format $it -o shown/$it; done
             rankscope export out --format extrap --parameters ranks -o shown/extrap",
        )
        .clean();
    let search = sandbox.run("grep -rl hush shown");
    assert_eq!((search.code, &*search.stdout), (1, ""));
}
