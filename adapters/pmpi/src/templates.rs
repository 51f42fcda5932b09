//! The generic bodies that the generated wrappers call. A function's *family* in `calls.txt` says how it is counted,
//! and so which template it uses.
//!
//! Sends, receives, completions and simple collectives are the frequent calls. Their three templates are inlined into
//! each wrapper, where everything that depends on the function's row in `calls.txt` folds to a constant. All other
//! functions share one body. Each closure here makes its own [`Arguments`] from the [`Symbol`], so that it is simplified
//! even before it is inlined.
//!
//! Each template is compiled twice for a wrapper. The second copy is for the calls of a trace, so the first has no code for it.
//!
//! [`mpi_events::enter`] admits a call only during a recording, and so only while MPI is running. At other times, and inside
//! another wrapped call, the wrapper just passes the call on.
//!
//! In the safety sections, "the application's arguments" are those of a call that it is making on this thread.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi::ffi::MPI_Status;
use rankscope_runtime::mpi_events::{self, Caller, Entered};

use crate::arguments::{Arguments, SuccessfulCall, Word};
use crate::request::completion::{SavedRequests, Scratch, Spill};
use crate::spec::Role;
use crate::wrapper::Wrapper;
use crate::{blocked_args, forward, trace, transfer};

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

/// Defines a template from its body, which makes the call that has been `entered`.
macro_rules! template {
    ($(#[$doc:meta])* fn $name:ident($words:ident, $entered:ident) $body:block) => {
        $(#[$doc])*
        ///
        /// # Safety
        /// The wrapper is installed, its function is of that kind, and `words` are the application's arguments to it.
        #[inline(always)]
        pub(crate) unsafe fn $name<S: Symbol, const N: usize>(words: &[Cell<Word>; N], caller: Caller) -> c_int {
            /// # Safety
            /// The template's conditions hold, and the call has been entered.
            #[inline(always)]
            unsafe fn body<S: Symbol, const N: usize, const TRACED: bool>(
                $words: &[Cell<Word>; N],
                $entered: Entered<TRACED>,
            ) -> c_int $body

            /// # Safety
            /// The template's conditions hold, and the call has been entered.
            #[inline(never)]
            unsafe fn traced<S: Symbol, const N: usize>(words: [Cell<Word>; N], entered: Entered<true>) -> c_int {
                // SAFETY: the conditions are this function's own.
                unsafe { body::<S, N, true>(&words, entered) }
            }

            // SAFETY: the application is calling MPI on this thread with these arguments, and the wrapper is installed.
            unsafe {
                match mpi_events::enter(&S::WRAPPER.spec.function, caller).map(Entered::untraced) {
                    None => pass_through::<S, N>(words),
                    Some(Ok(entered)) => body::<S, N, false>(words, entered),
                    // The copy lets the words stay in registers for the other calls.
                    Some(Err(entered)) => traced::<S, N>(words.clone(), entered),
                }
            }
        }
    };
}

template! {
    /// The template for a send, a receive or both, unless the call is persistent.
    fn send_recv(words, entered) {
        let mut status = MaybeUninit::<MPI_Status>::uninit();
        // SAFETY: MPI is running, and `status` outlives both closures. The call counts as successful only after a code
        // of 0, and an ignored status has been replaced by then.
        unsafe {
            entered.run(
                || &S::WRAPPER.spec.function,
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
            )
        }
    }
}

template! {
    /// The template for a blocking collective that has no array of counts.
    fn collective(words, entered) {
        // SAFETY: MPI is running. The call counts as successful only after a code of 0, and it has no status.
        unsafe {
            entered.run(
                || &S::WRAPPER.spec.function,
                #[inline(always)]
                |open| {
                    let arguments = arguments::<S>(words);
                    blocked_args::before_call(open, &arguments);
                    S::WRAPPER.forward(&arguments)
                },
                #[inline(always)]
                move |code, traffic| {
                    if code == 0 {
                        let arguments = arguments::<S>(words);
                        let call = SuccessfulCall::new(&arguments);
                        let earlier_calls = crate::collective::describe(
                            call,
                            #[inline(always)]
                            |event| event.apply(S::WRAPPER.spec.function.index(), traffic),
                        );
                        traffic.trace(
                            #[inline(always)]
                            || trace::collective(call, earlier_calls?),
                        );
                    }
                },
            )
        }
    }
}

template! {
    /// The template for a call that completes or frees requests.
    fn complete(words, entered) {
        let (mut scratch, mut spill) = (Scratch::uninit(), Spill::default());
        let (scratch, spill) = (&mut scratch, &mut spill);
        // SAFETY: MPI is running, the wrapper takes `N` arguments, and `scratch` and `spill` outlive both closures. `saved`
        // is made from the same arguments for which MPI then returns `code`.
        let (code, _) = unsafe {
            entered.run(
                || &S::WRAPPER.spec.function,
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
            )
        };
        code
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
