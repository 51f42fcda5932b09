//! Turns a run's recorded stacks into functions and lines, with the names that rank 0 has found.
//!
//! A stack is a chain of symbols, each of which adds one [`StackFrame`] to its caller's. Stacks are given here by the
//! number of their innermost symbol. A *module* is a program, a library or a Python file.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::function_kind::{FunctionKind, file_name};
use crate::gpu_call::{GpuCall, collective_library, is_named_like_cuda};
use crate::limits::STACK_DEPTH;
use crate::stack::{Arithmetic, CodeName, Location, ModuleKey, Placeholder, StackFrame};

/// A longer name loses its template arguments in a sentence or a label.
const SHORT_NAME_BYTES: usize = 48;

/// An index into [`Functions`]. It can change while a run grows, as more addresses get names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct FunctionId(pub u32);

impl From<Placeholder> for FunctionId {
    fn from(placeholder: Placeholder) -> Self {
        Self(placeholder as u32)
    }
}

/// A function that occurs in some stack.
#[derive(Debug)]
pub struct Function {
    /// Its name. All of a module's code that has no name is one function, called `[MODULE]`.
    pub name: String,
    /// The path of its module. It is empty for an MPI function and for a placeholder.
    pub module: String,
    /// Whose code it is.
    pub kind: FunctionKind,
    /// The first function that has the same name.
    pub namesake: FunctionId,
}

impl Function {
    /// Whether it is a real function with a name.
    pub fn is_named(&self) -> bool {
        !self.name.starts_with('[')
    }

    /// Returns the name, with `<…>` for the template arguments if it is long.
    pub fn short_name(&self) -> String {
        if self.name.len() <= SHORT_NAME_BYTES || self.name.starts_with('<') {
            return self.name.clone();
        }
        let (mut short, mut depth) = (String::new(), 0_u32);
        for character in self.name.chars() {
            match character {
                '<' if !short.ends_with("operator") && !short.ends_with("operator<") => {
                    short.extend((depth == 0).then_some("<…>"));
                    depth += 1;
                }
                '>' if depth > 0 => depth -= 1,
                _ => short.extend((depth == 0).then_some(character)),
            }
        }
        short
    }
}

/// A function in a stack, and the line that it is at.
#[derive(Clone, Debug)]
pub struct Place {
    /// The function.
    pub function: FunctionId,
    /// The source file and the line, if they are known.
    pub line: Option<(Arc<str>, u32)>,
}

/// What follows from one stack.
#[derive(Clone, Debug, Default)]
pub struct Stack {
    /// The stack without its innermost frame, or 0.
    caller: usize,
    depth: usize,
    /// The innermost frame's functions, of which there are several if some were inlined.
    places: Range<usize>,
    has_python: bool,
    /// Whether the stack ends at a call, so that the function which was running is not in it.
    pub ends_at_call: bool,
    /// The innermost function that is the program's own, and so answers for the system's functions inside it.
    pub owner: Option<FunctionId>,
    /// Whether a function in it formats, parses or compresses data.
    pub is_formatting: bool,
    /// What it does in a GPU's driver or runtime.
    pub gpu_call: GpuCall,
    /// If its innermost function is named like one of CUDA's static runtime: what that would do, and the owner outside it.
    /// Both hold once a function follows that is surely the runtime's.
    possible_gpu_call: Option<(GpuCall, Option<FunctionId>)>,
    /// Whether its outer callers are missing.
    is_cut: bool,
    /// Whether it is inside NCCL or RCCL.
    pub is_in_nccl: bool,
    /// The arithmetic at the sampled instruction.
    pub arithmetic: Arithmetic,
}

impl Stack {
    /// Whether its time is spent waiting for a GPU. That in unnamed calls is, because most time in a driver is waiting. But a
    /// stack without a function of the program is that of the driver's own thread.
    pub fn waits_for_gpu(&self) -> bool {
        self.gpu_call == GpuCall::Wait
            || (self.gpu_call == GpuCall::Unnamed && (self.owner.is_some() || self.is_cut))
    }
}

/// All functions of a run, and the stacks that they occur in.
#[derive(Debug, Default)]
pub struct Functions {
    list: Vec<Function>,
    stacks: Vec<Stack>,
    places: Vec<Place>,
    has_gpu_calls: bool,
}

/// Fills in [`Functions`].
struct Builder<'a> {
    functions: Functions,
    modules: HashMap<ModuleKey, &'a str>,
    ids: HashMap<(Option<&'a str>, &'a str), FunctionId>,
    namesakes: HashMap<String, FunctionId>,
    files: HashMap<&'a str, Arc<str>>,
}

impl Functions {
    /// `symbols` has an item for each of the run's symbols. That of a stack is its caller's number and its frame.
    pub(crate) fn new<'a>(
        symbols: impl Iterator<Item = Option<(usize, &'a StackFrame)>>,
        modules: HashMap<ModuleKey, &'a str>,
        names: &'a HashMap<Location, CodeName>,
    ) -> Self {
        let (functions, ids, namesakes, files) = Default::default();
        let mut builder = Builder { functions, modules, ids, namesakes, files };
        for (_, name) in Placeholder::NAMED {
            builder.function(Some(name), "", Some(FunctionKind::Placeholder));
        }
        for symbol in symbols {
            let stack = symbol.map(|(caller, frame)| builder.stack(caller, frame, names));
            builder.functions.has_gpu_calls |= stack.as_ref().is_some_and(|it| it.gpu_call != GpuCall::None);
            builder.functions.stacks.push(stack.unwrap_or_default());
        }
        builder.functions
    }

    /// Whether any stack is inside a GPU's driver or runtime.
    pub fn has_gpu_calls(&self) -> bool {
        self.has_gpu_calls
    }

    /// Returns all functions, indexed by ID.
    pub fn all(&self) -> &[Function] {
        &self.list
    }

    /// Returns the function with this ID. An ID from another run may give the placeholder for unknown code.
    pub fn get(&self, id: FunctionId) -> &Function {
        self.list.get(id.0 as usize).unwrap_or(&self.list[Placeholder::Unknown as usize])
    }

    /// Returns the stack with this number. It is empty if that symbol is no stack.
    pub fn stack(&self, number: u32) -> &Stack {
        self.stacks.get(number as usize).unwrap_or(&self.stacks[0])
    }

    /// Returns the functions in a stack, innermost first.
    pub fn places(&self, number: u32) -> impl Iterator<Item = &Place> + Clone {
        let caller = |stack: &&Stack| (stack.caller > 0).then(|| &self.stacks[stack.caller]);
        std::iter::successors(Some(self.stack(number)), caller)
            .flat_map(|stack| &self.places[stack.places.clone()])
    }
}

impl<'a> Builder<'a> {
    fn function(&mut self, name: Option<&'a str>, module: &'a str, kind: Option<FunctionKind>) -> FunctionId {
        *self.ids.entry((name, module)).or_insert_with(|| {
            let name = match name {
                None => format!("[{}]", file_name(module)),
                Some("<module>") => format!("<module {}>", file_name(module)),
                Some(name) => name.into(),
            };
            let id = FunctionId(self.functions.list.len() as u32);
            let (kind, namesake) = (
                kind.unwrap_or_else(|| FunctionKind::of(&name, module)),
                *self.namesakes.entry(name.clone()).or_insert(id),
            );
            self.functions.list.push(Function { name, module: module.into(), kind, namesake });
            id
        })
    }

    fn add_place(&mut self, function: FunctionId, file: &'a str, line: u32) {
        let line = (line > 0).then(|| (self.files.entry(file).or_insert_with(|| file.into()).clone(), line));
        self.functions.places.push(Place { function, line });
    }

    fn module(&self, key: ModuleKey) -> &'a str {
        self.modules.get(&key).copied().unwrap_or("unknown module")
    }

    /// Adds the functions of a frame to the list of places, innermost first.
    fn add_places(&mut self, frame: &'a StackFrame, name: Option<&'a CodeName>) {
        match frame {
            StackFrame::Placeholder(placeholder) => self.add_place((*placeholder).into(), "", 0),
            StackFrame::Mpi(name) => {
                let function = self.function(Some(name), "", Some(FunctionKind::Mpi));
                self.add_place(function, "", 0);
            }
            StackFrame::Python { file, function, line } => {
                let file = self.module(*file);
                let function = self.function(Some(function), file, None);
                self.add_place(function, file, *line);
            }
            StackFrame::Call(at) | StackFrame::Function(at) | StackFrame::Instruction(at) => {
                let (module, lines) = (self.module(at.module), name.map_or(&[][..], |name| &name.functions));
                if lines.is_empty() || matches!(frame, StackFrame::Function(_)) {
                    let function = self.function(lines.last().map(|line| &*line.function), module, None);
                    return self.add_place(function, "", 0);
                }
                for line in lines.iter().take(STACK_DEPTH) {
                    let function = self.function(Some(&line.function), module, None);
                    self.add_place(function, &line.file, line.line);
                }
            }
        }
    }

    fn stack(
        &mut self,
        caller: usize,
        frame: &'a StackFrame,
        names: &'a HashMap<Location, CodeName>,
    ) -> Stack {
        let stacks = &self.functions.stacks;
        let mut caller = Some(caller).filter(|&at| stacks.get(at).is_some_and(|it| it.depth <= STACK_DEPTH));
        let name = frame.location().and_then(|location| names.get(&location));
        if let (StackFrame::Instruction(_), Some(function)) = (frame, caller.map(|at| &stacks[at])) {
            // Until the instruction has been looked up, its function stands in.
            if name.is_none() {
                return function.clone();
            }
            caller = Some(function.caller);
        }
        let (outer, start) =
            (caller.map(|at| stacks[at].clone()).unwrap_or_default(), self.functions.places.len());
        self.add_places(frame, name);
        let is_instruction = matches!(frame, StackFrame::Instruction(_));
        let mut stack = Stack {
            caller: caller.unwrap_or(0),
            depth: outer.depth + 1,
            places: start..self.functions.places.len(),
            has_python: outer.has_python || matches!(frame, StackFrame::Python { .. }),
            ends_at_call: matches!(frame, StackFrame::Call(_)),
            arithmetic: name.filter(|_| is_instruction).map(|name| name.arithmetic).unwrap_or_default(),
            ..outer
        };
        for place in self.functions.places[start..].iter().rev() {
            let function = self.functions.get(place.function);
            stack.is_formatting |= function.kind == FunctionKind::Formatting;
            stack.is_in_nccl |= collective_library(&function.name, file_name(&function.module)).is_some();
            stack.is_cut |= place.function == Placeholder::Cut.into();
            let caller = stack.possible_gpu_call.take();
            if function.kind == FunctionKind::GpuRuntime {
                let own = GpuCall::of(&function.name);
                let (call, owner) = caller.filter(|_| own == GpuCall::Unnamed).unwrap_or((own, stack.owner));
                (stack.gpu_call, stack.owner) = (stack.gpu_call.max(call), owner);
            } else if is_named_like_cuda(&function.name) {
                stack.possible_gpu_call = Some((GpuCall::of(&function.name), stack.owner));
            }
            // A script's function says more than the name of the library that it has called.
            if matches!(function.kind, FunctionKind::Program | FunctionKind::MpiLayer)
                && (function.is_named() || !stack.has_python)
            {
                stack.owner = Some(place.function);
            }
        }
        stack
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns whether a stack of these functions, outermost first, waits for a GPU, and its owner.
    fn gpu_wait_and_owner(names: &[&str]) -> (bool, String) {
        let frame =
            |name: &&str| StackFrame::Python { file: ModuleKey(1), function: (*name).into(), line: 0 };
        let (frames, no_names) = (Vec::from_iter(names.iter().map(frame)), HashMap::new());
        let symbols = [None].into_iter().chain(frames.iter().enumerate().map(Some));
        let functions = Functions::new(symbols, [(ModuleKey(1), "solver")].into(), &no_names);
        let stack = functions.stack(names.len() as u32);
        (stack.waits_for_gpu(), stack.owner.map(|id| functions.get(id).name.clone()).unwrap_or_default())
    }

    #[test]
    fn neither_the_programs_own_cuda_functions_nor_a_drivers_thread_wait_for_the_gpu() {
        for (names, waits, owner) in [
            (&["main", "cudaDeviceSynchronize", "__cudart7"][..], true, "main"),
            (&["main", "cudaSynchronizeHalos"], false, "cudaSynchronizeHalos"),
            (&["main", "cudaMemcpyHalos", "pack"], false, "pack"),
            (&["main", "cudaMemcpyHalos", "cudaLaunchKernel", "__cudart7"], false, "cudaMemcpyHalos"),
            (&["main", "__cudart7"], true, "main"),
            (&["__cudart7"], false, ""),
        ] {
            assert_eq!(gpu_wait_and_owner(names), (waits, owner.into()), "{names:?}");
        }
    }

    #[test]
    fn a_long_name_loses_its_template_arguments() {
        let short = |name: &str| {
            let (module, kind, namesake) = (String::new(), FunctionKind::Program, FunctionId(0));
            Function { name: name.into(), module, kind, namesake }.short_name()
        };
        assert_eq!(short("swap<double>"), "swap<double>");
        assert_eq!(
            short("Foam::fvMatrix<Foam::Vector<double> >::solveSegregated"),
            "Foam::fvMatrix<…>::solveSegregated"
        );
        assert_eq!(short("Foam::operator<< <Foam::Vector<double>, Foam::volMesh>"), "Foam::operator<< <…>");
    }
}
