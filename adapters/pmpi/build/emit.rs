//! Writes the Rust source of the wrappers.
//!
//! The output has one `Spec` for each function, which says where its arguments are, and a table with one
//! `entry_point!` for each of the function's symbols in C and Fortran.
//!
//! A function's *family* in `calls.txt` says how its calls are counted. It selects the *template*, which is the
//! generic body that the wrapper runs.

use crate::table::{COLLECTIVES, STRING, WrappedFunction};

/// Returns the contents of `wrappers.rs`.
pub(crate) fn wrappers(functions: &[WrappedFunction]) -> String {
    let specs: String = functions.iter().zip(1..).map(|(function, index)| spec(index, function)).collect();
    let mut entries: Vec<_> = functions.iter().flat_map(symbols).collect();
    entries.sort();
    let entries: String = entries.into_iter().map(|(_, code)| code).collect();
    format!("{specs}\n/// Sorted by symbol.\nstatic ENTRY_POINTS: &[EntryPoint] = &[\n{entries}];\n")
}

/// Turns a word of `calls.txt`, such as `recv_count`, into the name of its enum variant.
fn camel_case(name: &str) -> String {
    name.split('_').flat_map(|word| [word[..1].to_uppercase(), word[1..].to_owned()]).collect()
}

fn is_persistent(name: &str) -> bool {
    name.trim_end_matches("_c").ends_with("_init")
}

/// Returns the definition of a function's `Spec`. `index` is its number in the recorder's table of functions.
fn spec(index: usize, WrappedFunction { name, family, roles, .. }: &WrappedFunction) -> String {
    let named = roles.iter().enumerate().filter(|(_, role)| *role != "_" && *role != STRING);
    let roles: Vec<_> = named.map(|(at, role)| format!("(Role::{}, {at})", camel_case(role))).collect();
    let (persistent, spec) = (is_persistent(name), format!("SPEC_{}", name.to_uppercase()));
    format!(
        "static {spec}: Spec = Spec::new(MpiFunction::new({index}, \"{name}\").with_wait_resolver(|saved| resolve_waits(&{spec}, saved)), \
         Family::{}, {persistent}, {}, &[{}]);\n",
        camel_case(family),
        name.ends_with("_c"),
        roles.join(", "),
    )
}

/// Returns each symbol of a function, with the code of its entry point. The symbols are those of C, of `mpif.h` and
/// `use mpi`, of `mpi_f08`, and of `mpi_f08` with array descriptors.
fn symbols(function: &WrappedFunction) -> Vec<(String, String)> {
    let WrappedFunction { name, prototype, .. } = function;
    // MPI_Pcontrol is variadic, and another tool may want its further arguments.
    let c_words = if function.family == "Pcontrol" { 6 } else { prototype.arguments };
    let mut symbols = vec![symbol(function, name, "C", c_words, None)];
    // Other tools and MPI's own Fortran layer start MPI under its profiling name.
    if function.family == "Init" {
        symbols.push(symbol(function, &format!("P{name}"), "C", c_words, None));
    }
    // Fortran adds `ierror` and then the length of each string. Its MPI_Init and MPI_Init_thread take no argc and
    // argv.
    let error = prototype.arguments - if function.family == "Init" { 2 } else { 0 };
    let words = error + 1 + if function.family == "Init" { 0 } else { prototype.strings };
    let lower = name.to_lowercase();
    let (stem, size) = lower.strip_suffix("_c").map_or((lower.as_str(), ""), |stem| (stem, "large_"));
    let mut forms = vec![("_f08_", "Fortran"), ("_f08ts_", "FortranDescriptors")];
    if size.is_empty() {
        forms.push(("_", "Fortran"));
    }
    // `use mpi` has a second form of these functions, which returns a C pointer.
    if lower.starts_with("mpi_win_allocate") && size.is_empty() {
        forms.push(("_cptr_", "Fortran"));
    }
    for (suffix, binding) in forms {
        symbols.push(symbol(function, &format!("{stem}{suffix}{size}"), binding, words, Some(error)));
    }
    symbols
}

/// Returns a symbol with the code of its entry point, which takes `words` arguments. `error` is the position of
/// Fortran's `ierror`.
fn symbol(
    function: &WrappedFunction,
    symbol: &str,
    binding: &str,
    words: usize,
    error: Option<usize>,
) -> (String, String) {
    let arguments: Vec<_> = (0..words).map(|at| format!("a{at}")).collect();

    let template = match function.family.as_str() {
        "Send_recv" if !is_persistent(&function.name) => "send_recv",
        "Complete" | "Free" => "complete",
        "Neighbours" => "other",
        // The blocking collectives that have one count, which are those that a program calls most often.
        _ if COLLECTIVES.contains(&function.family.as_str())
            && !function.roles.iter().any(|role| role == "request" || role.ends_with("counts")) =>
        {
            "collective"
        }
        _ => "other",
    };
    let code = format!(
        "entry_point!({symbol}({}) {{
    static CACHE: SymbolCache = SymbolCache::new();
    static WRAPPER: Wrapper =
        Wrapper {{ symbol: c\"{symbol}\", spec: &SPEC_{}, binding: Binding::{binding}, ierror_position: {error:?}, cache: &CACHE }};
}} WRAPPER, {template}),
",
        arguments.join(", "),
        function.name.to_uppercase(),
    );
    (symbol.into(), code)
}
