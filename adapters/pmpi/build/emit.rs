//! Writes the wrappers as Rust.

use crate::table::{Function, STRING};

pub fn wrappers(functions: &[Function]) -> String {
    let specs: String = functions.iter().zip(1..).map(|(function, index)| spec(index, function)).collect();
    let mut entries: Vec<_> = functions.iter().flat_map(symbols).collect();
    entries.sort();
    let entries: String = entries.into_iter().map(|(_, code)| code).collect();
    format!("{specs}\n/// In the order of their symbols.\npub static ENTRIES: &[Entry] = &[\n{entries}];\n")
}

fn camel_case(name: &str) -> String {
    name.split('_').flat_map(|word| [word[..1].to_uppercase(), word[1..].to_owned()]).collect()
}

fn is_persistent(name: &str) -> bool {
    name.trim_end_matches("_c").ends_with("_init")
}

fn spec(index: usize, Function { name, family, roles, .. }: &Function) -> String {
    let named = roles.iter().enumerate().filter(|(_, role)| *role != "_" && *role != STRING);
    let roles: Vec<_> = named.map(|(at, role)| format!("(Role::{}, {at})", camel_case(role))).collect();
    let (persistent, spec) = (is_persistent(name), format!("SPEC_{}", name.to_uppercase()));
    format!(
        "static {spec}: Spec = Spec::new(MpiFunction::new({index}, \"{name}\").with_wait_resolver(|clues| explain(&{spec}, clues)), \
         Family::{}, {persistent}, {}, &[{}]);\n",
        camel_case(family),
        name.ends_with("_c"),
        roles.join(", "),
    )
}

/// The C symbol, and those of `mpif.h` and `use mpi`, of `mpi_f08`, and of `mpi_f08` with descriptors. Each
/// comes with the code of its entry.
fn symbols(function: &Function) -> Vec<(String, String)> {
    let Function { name, prototype, .. } = function;
    // MPI_Pcontrol is variadic, and another tool may want its further arguments.
    let c_words = if function.family == "Control" { 6 } else { prototype.arguments };
    let mut symbols = vec![symbol(function, name, "C", c_words, None)];
    // Other tools and MPI's own Fortran layer start MPI under its profiling name.
    if function.family == "Start_up" {
        symbols.push(symbol(function, &format!("P{name}"), "C", c_words, None));
    }
    // Fortran's MPI_Init and MPI_Init_thread take no argc and argv.
    let error = prototype.arguments - if function.family == "Start_up" { 2 } else { 0 };
    let words = error + 1 + if function.family == "Start_up" { 0 } else { prototype.strings };
    let lower = name.to_lowercase();
    let (stem, size) = lower.strip_suffix("_c").map_or((lower.as_str(), ""), |stem| (stem, "large_"));
    let mut forms = vec![("_f08_", "Fortran"), ("_f08ts_", "FortranDescriptors")];
    if size.is_empty() {
        forms.push(("_", "Fortran"));
    }
    // `use mpi` has a second form of these, for a C pointer.
    if lower.starts_with("mpi_win_allocate") && size.is_empty() {
        forms.push(("_cptr_", "Fortran"));
    }
    for (suffix, binding) in forms {
        symbols.push(symbol(function, &format!("{stem}{suffix}{size}"), binding, words, Some(error)));
    }
    symbols
}

fn symbol(
    function: &Function,
    symbol: &str,
    binding: &str,
    words: usize,
    error: Option<usize>,
) -> (String, String) {
    let arguments: Vec<_> = (0..words).map(|at| format!("a{at}")).collect();

    let template = match function.family.as_str() {
        "Exchange" if !is_persistent(&function.name) => "exchange",
        "Complete" | "Free" => "complete",
        _ => "other",
    };
    let code = format!(
        "entry!({symbol}({}) {{
    struct Unique;
    static LEARNT: Learnt = Learnt::new();
    static WRAPPER: Wrapper =
        Wrapper {{ symbol: c\"{symbol}\", spec: &SPEC_{}, binding: Binding::{binding}, error_at: {error:?}, learnt: &LEARNT }};
}} WRAPPER.{template}::<Unique, _>),
",
        arguments.join(", "),
        function.name.to_uppercase(),
    );
    (symbol.into(), code)
}
