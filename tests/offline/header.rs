//! Checks that the C header `rankscope.h` is what its template and the library's Rust source generate. With
//! `UPDATE_HEADER=1`, the test rewrites the header.

use rankscope_tests::source;

/// Returns the C declarations that cbindgen generates for a Rust file, with the types in `include`.
fn bindings(file: &str, include: &[&str]) -> String {
    let mut config = cbindgen::Config::default();
    (config.language, config.style) = (cbindgen::Language::C, cbindgen::Style::Type);
    (config.no_includes, config.usize_is_size_t, config.line_length) = (true, true, 200);
    config.documentation_style = cbindgen::DocumentationStyle::C99;
    config.export.include = include.iter().map(|&name| name.into()).collect();
    config.export.rename.insert("Patch".into(), "rankscope_patch".into());
    let mut text = Vec::new();
    cbindgen::Builder::new().with_config(config).with_src(source(file)).generate().unwrap().write(&mut text);
    String::from_utf8(text).unwrap().trim().into()
}

fn parameter_names(prototype: &str) -> Vec<&str> {
    let parameters = prototype.split_once('(').unwrap().1.trim_end_matches(");").split(", ");
    let names = parameters.map(|parameter| parameter.rsplit([' ', '*']).next().unwrap());
    names.filter(|&name| name != "void").collect()
}

/// For a hook that begins or ends a task, returns a macro of the same name that calls it only while
/// recording.
fn guard(prototype: &str) -> Option<String> {
    let (name, parameters) = prototype.strip_prefix("void ")?.trim_end_matches(';').split_once('(')?;
    let names = parameter_names(prototype).join(", ");
    (name.ends_with("_begin") || name.ends_with("_end")).then(|| {
        format!(
            "static inline void {name}_if_on({parameters} {{\n    \
             if (__atomic_load_n(rankscope_phase_v1, __ATOMIC_RELAXED) == 1) {name}({names});\n}}\n\
             #define {name}(...) {name}_if_on(__VA_ARGS__)"
        )
    })
}

/// Returns an inline function with the same prototype that does nothing, for builds with `RANKSCOPE_OFF`. It
/// uses each argument, so that the compiler does not warn.
fn stub(prototype: &str) -> String {
    let head = prototype.trim_end_matches(';');
    let uses: String = parameter_names(prototype).iter().map(|name| format!(" (void){name};")).collect();
    let result = if head.starts_with("void ") { "" } else { " return 0;" };
    format!("static inline {head} {{{uses}{result} }}")
}

#[test]
fn the_header_is_what_the_source_generates() {
    let hooks = ["hooks", "steering"]
        .map(|file| bindings(&format!("adapters/library/src/{file}.rs"), &[]))
        .join("\n\n");
    let stubs: Vec<_> = hooks.lines().filter(|line| line.ends_with(");")).map(stub).collect();
    let header = std::fs::read_to_string(source("adapters/c/rankscope.h.in"))
        .unwrap()
        .replace("@TYPES@", &bindings("insitu-runtime/recorder/src/patch.rs", &["Patch"]))
        .replace("@HOOKS@", &hooks)
        .replace("@GUARDS@", &Vec::from_iter(hooks.lines().filter_map(guard)).join("\n"))
        .replace("@STUBS@", &stubs.join("\n"));
    let path = source("adapters/c/rankscope.h");
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(&path, &header).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == header,
        "run `UPDATE_HEADER=1 cargo test --workspace --test offline header`"
    );
}
