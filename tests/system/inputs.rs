//! Sets up cases for Debian's GROMACS and OpenFOAM in a sandbox.

use rankscope_tests::Sandbox;

/// Prepares 2,500 steps of a box of water for `gmx_mpi mdrun`.
pub(crate) fn set_up_water_box(sandbox: &Sandbox) {
    let topology = "#include \"oplsaa.ff/forcefield.itp\"\n#include \"oplsaa.ff/spce.itp\"\n[ system ]\nWater\n[ molecules ]\n";
    std::fs::write(sandbox.path("topol.top"), topology).unwrap();
    std::fs::write(sandbox.path("grompp.mdp"), "nsteps = 2500\ndt = 0.002\ncoulombtype = PME\n").unwrap();
    sandbox.run("gmx solvate -cs spc216.gro -box 4 4 4 -o conf.gro -p topol.top; gmx grompp").ok();
}

/// Prepares OpenFOAM's tutorial pitzDaily for `simpleFoam -parallel` on two ranks.
pub(crate) fn set_up_pitz_daily(sandbox: &mut Sandbox) {
    sandbox.set("WM_PROJECT_DIR", "/usr/share/openfoam");
    sandbox
        .run("cp -r /usr/share/doc/openfoam-examples/examples/incompressible/simpleFoam/pitzDaily/* .")
        .ok();
    let header = "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }";
    let halves = format!("{header} numberOfSubdomains 2; method simple; coeffs {{ n (2 1 1); }}\n");
    std::fs::write(sandbox.path("system/decomposeParDict"), halves).unwrap();
    sandbox.run("sed -i '/includeFunc/d' system/controlDict; blockMesh; decomposePar").ok();
}
