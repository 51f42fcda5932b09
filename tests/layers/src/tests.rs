//! Plants each kind of fault in a small workspace, and checks that it is reported and that its clean twin is not.

use std::fs;

/// Writes a workspace of `packages`, each with the packages that it depends on, and returns its faults. The `files`
/// are the sources of the first package.
fn faults(packages: &[(&str, &[&str])], files: &[(&str, &str)]) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    let write = |name: String, text: &str| {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write("Cargo.toml".into(), "[workspace]\nmembers = ['crates/*']\nresolver = '3'");
    for (name, dependencies) in packages {
        let is_ours = name.starts_with("rankscope");
        let publish = if is_ours { "" } else { "publish = false" };
        let list: String = dependencies.iter().map(|it| format!("{it}.path = '../{it}'\n")).collect();
        let head = format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n{publish}");
        write(format!("crates/{name}/Cargo.toml"), &format!("{head}\n[dependencies]\n{list}"));
        write(format!("crates/{name}/src/lib.rs"), "");
    }
    files.iter().for_each(|(file, text)| write(format!("crates/{}/src/{file}", packages[0].0), text));
    crate::check(root.path()).unwrap()
}

fn faults_in_model(files: &[(&str, &str)]) -> Vec<String> {
    faults(&[("rankscope-model", &[])], files)
}

#[test]
fn a_cycle_is_found_however_its_paths_are_written() {
    let with = |b| {
        let a = "pub struct A(crate::b::B); pub fn make() {}";
        faults_in_model(&[("lib.rs", "mod a; mod b; pub use a::A;"), ("a.rs", a), ("b.rs", b)])
    };
    assert_eq!(
        with("use crate::A; pub struct B(Box<A>);"),
        ["rankscope-model has an import cycle:\n    \
          crate::a uses crate::b::B from crate::b\n    crate::b uses A from crate::a"]
    );
    for cyclic in [
        "pub struct B(Box<super::a::A>);",
        "use crate::a::*; pub struct B(Box<A>);",
        "use crate::a::{self as other}; pub struct B; fn f() { other::make() }",
        "pub struct B; fn f() { assert_eq!((), crate::a::make()); }",
        "pub struct B; fn f() { use crate::a::make; make() }",
    ] {
        assert_eq!(with(cyclic).len(), 1, "{cyclic}");
    }
    for clean in ["pub struct B;", "pub struct B; #[cfg(test)] mod tests { use crate::A; }"] {
        assert_eq!(with(clean), [""; 0], "{clean}");
    }
}

#[test]
fn two_folders_that_use_each_other_are_a_cycle() {
    let root = "mod a { pub mod x { pub struct X(crate::b::B); } pub mod y { pub struct Y; } } mod b;";
    assert_eq!(faults_in_model(&[("lib.rs", root), ("b/mod.rs", "pub struct B(crate::a::y::Y);")]).len(), 1);
}

#[test]
fn a_parent_may_reexport_a_child_that_uses_it_but_may_not_call_it() {
    let child = ("child.rs", "pub fn f(_: crate::Shared) {}");
    let reexport = "mod child; pub use child::f; pub struct Shared;";
    assert_eq!(faults_in_model(&[("lib.rs", reexport), child]), [""; 0]);
    assert_eq!(faults_in_model(&[("lib.rs", &format!("{reexport} fn g() {{ f(Shared) }}")), child]).len(), 1);
}

#[test]
fn a_forbidden_dependency_is_found_through_other_crates() {
    let with = |direct| {
        let rest: [(&str, &[&str]); 4] =
            [("rankscope-model", &[]), ("rankscope-analysis", &[]), ("plotter", &["wgpu"]), ("wgpu", &[])];
        faults(&[&[("rankscope-runtime", &[direct][..])], &rest[..]].concat(), &[])
    };
    assert_eq!(with("rankscope-model"), [""; 0]);
    assert_eq!(with("rankscope-analysis"), ["rankscope-runtime must not depend on rankscope-analysis"]);
    assert_eq!(with("plotter"), ["rankscope-runtime must not depend on wgpu"]);
}

#[test]
fn the_model_may_not_open_a_file() {
    assert_eq!(
        faults_in_model(&[("lib.rs", "use std::fs; fn f() { fs::read(\"a\"); }")]),
        ["rankscope-model must not use std::fs, but crate does"]
    );
}

#[test]
fn a_new_crate_needs_a_layer() {
    assert_eq!(
        faults(&[("rankscope-new", &[])], &[]),
        ["rankscope-new has no layer; add it to tests/layers/src/layers.rs"]
    );
}
