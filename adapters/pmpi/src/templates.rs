//! The generic bodies that the generated wrappers call. A function's *family* in `calls.txt` says how it is counted,
//! and so which template it uses.
//!
//! Sends, receives, completions and simple collectives are the frequent calls. Their three templates are inlined into
//! each wrapper, where everything that depends on the function's row in `calls.txt` folds to a constant. All other
//! functions share one body. Each closure here makes its own [`Arguments`] from the [`Symbol`], so that it is simplified
//! even before it is inlined.
//!
//! [`mpi_events::record`] runs its two closures only during a recording, and so only while MPI is running. At other
//! times, and inside another wrapped call, it returns `None`, and the wrapper just passes the call on.
//!
//! In the safety sections, "the application's arguments" are those of a call that it is making on this thread.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi::ffi::MPI_Status;
use rankscope_runtime::mpi_events::{self, Caller};

use crate::arguments::{Arguments, SuccessfulCall, Word};
use crate::request::completion::{SavedRequests, Scratch, Spill};
use crate::spec::Role;
use crate::wrapper::Wrapper;
use crate::{blocked_args, forward, transfer};

/// A wrapped symbol, such as `MPI_Send` or `mpi_send_`, as a type.
pub(crate) trait Symbol {
    const WRAPPER: &'static Wrapper;
}

/// # Safety
/// `words` are the application's arguments to the symbol's function, and its call does not return while they are
/// borrowed.
#[inline(always)]
unsafe fn arguments<S: Symbol>(words: &[Cell<Word>]) -> Arguments<'_> {
    // SAFETY: these are the application's arguments to that function.
    unsafe { Arguments::new(S::WRAPPER.spec, S::WRAPPER.binding, words) }
}

/// Calls the real function without recording anything.
///
/// # Safety
/// The wrapper is installed, and `words` are the application's arguments to its function.
#[inline(always)]
unsafe fn pass_through<S: Symbol, const N: usize>(words: &[Cell<Word>; N]) -> c_int {
    const { assert!(N <= forward::MAX_WORDS) };
    // SAFETY: `next` is the real function, and it gets the application's own arguments.
    unsafe { forward::call(S::WRAPPER.next(), words) }
}

/// The template for a send, a receive or both, unless the call is persistent.
///
/// # Safety
/// The wrapper is installed, and `words` are the application's arguments to its function.
#[inline(always)]
pub(crate) unsafe fn send_recv<S: Symbol, const N: usize>(words: &[Cell<Word>; N], caller: Caller) -> c_int {
    let mut status = MaybeUninit::<MPI_Status>::uninit();
    // SAFETY: the application is calling MPI on this thread, and the wrapper is installed. The closures run only while
    // MPI is running, and `status` outlives both. The call counts as successful only after a code of 0, and an ignored
    // status has been replaced by then. The arguments are unchanged if the closures have not run.
    unsafe {
        let recorded = mpi_events::record(
            || &S::WRAPPER.spec.function,
            caller,
            #[inline(always)]
            |open| {
                let arguments = arguments::<S>(words);
                blocked_args::before_call(open, &arguments);
                arguments.replace_ignored_status(Role::Status, status.as_mut_ptr());
                S::WRAPPER.forward(&arguments)
            },
            #[inline(always)]
            move |code, traffic| {
                if code == 0 {
                    transfer::count_send_recv(SuccessfulCall::new(&arguments::<S>(words)), traffic);
                }
            },
        );
        match recorded {
            Some(code) => code,
            None => pass_through::<S, N>(words),
        }
    }
}

/// The template for a blocking collective that has no array of counts.
///
/// # Safety
/// The wrapper is installed, its function is of that kind, and `words` are the application's arguments to it.
#[inline(always)]
pub(crate) unsafe fn collective<S: Symbol, const N: usize>(words: &[Cell<Word>; N], caller: Caller) -> c_int {
    // SAFETY: the application is calling MPI on this thread, and the wrapper is installed. The closures run only while
    // MPI is running. The call counts as successful only after a code of 0, and it has no status. The arguments are
    // unchanged if the closures have not run.
    unsafe {
        let recorded = mpi_events::record(
            || &S::WRAPPER.spec.function,
            caller,
            #[inline(always)]
            |open| {
                let arguments = arguments::<S>(words);
                blocked_args::before_call(open, &arguments);
                S::WRAPPER.forward(&arguments)
            },
            #[inline(always)]
            move |code, traffic| {
                if code == 0 {
                    crate::collective::describe(
                        SuccessfulCall::new(&arguments::<S>(words)),
                        #[inline(always)]
                        |event| event.apply(S::WRAPPER.spec.function.index(), traffic),
                    );
                }
            },
        );
        match recorded {
            Some(code) => code,
            None => pass_through::<S, N>(words),
        }
    }
}

/// The template for a call that completes or frees requests.
///
/// # Safety
/// The wrapper is installed, its function is of that kind, and `words` are the application's arguments to it.
#[inline(always)]
pub(crate) unsafe fn complete<S: Symbol, const N: usize>(words: &[Cell<Word>; N], caller: Caller) -> c_int {
    let (mut scratch, mut spill) = (Scratch::uninit(), Spill::default());
    let (scratch, spill) = (&mut scratch, &mut spill);
    // SAFETY: the application is calling MPI on this thread, and the wrapper is installed and takes `N` arguments. The
    // closures run only while MPI is running, and `scratch` and `spill` outlive both. `saved` is made from the same
    // arguments for which MPI then returns `code`. They are unchanged if the closures have not run.
    unsafe {
        let recorded = mpi_events::record(
            || &S::WRAPPER.spec.function,
            caller,
            #[inline(always)]
            move |open| {
                let arguments = arguments::<S>(words);
                let first_index = if arguments.is_fortran() { S::WRAPPER.first_index(N) } else { 0 };
                let saved = SavedRequests::save(open, &arguments, first_index, scratch, spill);
                let code = saved.around(
                    #[inline(always)]
                    || S::WRAPPER.forward(&arguments),
                );
                (code, saved)
            },
            #[inline(always)]
            move |(code, saved), traffic| saved.finish(&arguments::<S>(words), code, traffic),
        );
        match recorded {
            Some((code, _)) => code,
            None => pass_through::<S, N>(words),
        }
    }
}

/// The template for every other function.
///
/// # Safety
/// The wrapper is installed, and `words` are the application's arguments to its function.
#[inline(always)]
pub(crate) unsafe fn other<S: Symbol, const N: usize>(words: &[Cell<Word>; N], caller: Caller) -> c_int {
    const { assert!(N <= forward::MAX_WORDS) };
    // SAFETY: the wrapper is installed, and these are the application's arguments to its function.
    unsafe { S::WRAPPER.shared_body(words, caller) }
}
