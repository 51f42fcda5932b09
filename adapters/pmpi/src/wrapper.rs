//! The body of every MPI wrapper: it times the call, forwards it to the real function, and counts its traffic.
//!
//! There are three *templates*, which are generic bodies that the generated wrappers call. A function's *family* in
//! `calls.txt` says how it is counted, and so which template it uses. Sends, receives and completions are the
//! frequent calls, so their two templates are inlined into each wrapper, where everything that depends on the
//! function's row in `calls.txt` folds to a constant. All other functions share one copy of the third.
//!
//! [`mpi_events::record`] runs its two closures only during a recording, and so only while MPI is running. At other
//! times, and inside another wrapped call, it returns `None`, and the wrapper just passes the call on.
//!
//! In the safety sections, "the application's arguments" are those of a call that it is making on this thread.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use mpi::ffi::MPI_Status;
use rankscope_runtime::mpi_events::{self, Caller, Timing};

use crate::arguments::{Arguments, Binding, SuccessfulCall, Word};
use crate::comm::history;
use crate::request::completion::{SavedRequests, Scratch};
use crate::request::{receive, table};
use crate::spec::{Family, Role, Spec};
use crate::{blocked_args, fortran, forward, lifecycle, transfer};

/// What a wrapper finds out at run time. It is kept outside [`Wrapper`], so that the compiler can treat the whole
/// `Wrapper` as constant.
pub(crate) struct SymbolCache {
    /// The address of the real function.
    next: AtomicUsize,
    /// The index that this Fortran function gives to its first request.
    first_index: OnceLock<c_int>,
}

impl SymbolCache {
    pub(crate) const fn new() -> Self {
        Self { next: AtomicUsize::new(0), first_index: OnceLock::new() }
    }
}

/// Describes the wrapper of one MPI function in one language binding. The build script generates each.
pub(crate) struct Wrapper {
    /// The name of the wrapped symbol, such as `MPI_Send` or `mpi_send_`.
    pub symbol: &'static CStr,
    pub spec: &'static Spec,
    pub binding: Binding,
    /// The position of Fortran's `ierror` argument, or `None` in C.
    pub ierror_position: Option<usize>,
    pub cache: &'static SymbolCache,
}

// Each template takes a type `Unique` that belongs to one symbol. It makes the template's closures differ between
// symbols, and the compiler inlines the body of a `catch_unwind` only if no other function shares it.
#[allow(clippy::extra_unused_type_parameters)]
impl Wrapper {
    /// The template for a send, a receive or both, unless the call is persistent.
    ///
    /// # Safety
    /// The wrapper is installed, and `words` are the application's arguments to its function.
    #[inline(always)]
    pub(crate) unsafe fn send_recv<Unique, const N: usize>(&self, words: [Word; N], caller: Caller) -> c_int {
        let (mut passed, mut status) = (words, MaybeUninit::<MPI_Status>::uninit());
        // SAFETY: these are the application's arguments to this wrapper's function.
        let mut arguments = unsafe { Arguments::new(self.spec, self.binding, &mut passed) };
        let timing = if arguments.has(Role::Request) { Timing::Sampled } else { Timing::Always };
        // SAFETY: the application is calling MPI on this thread, and the wrapper is installed. The closures run only
        // while MPI is running, and `status` outlives both. The call counts as successful only after a code of 0, and
        // an ignored status has been replaced by then.
        let recorded = unsafe {
            mpi_events::record(
                &self.spec.function,
                caller,
                timing,
                #[inline(always)]
                || {
                    blocked_args::before_call(&arguments);
                    arguments.replace_ignored_status(Role::Status, status.as_mut_ptr());
                    (self.forward(&mut arguments), arguments)
                },
                #[inline(always)]
                |(code, arguments), traffic| {
                    if *code == 0 {
                        let call = SuccessfulCall::new(arguments);
                        blocked_args::after_call(call, 0);
                        transfer::count_send_recv(call, traffic);
                    }
                },
            )
        };
        match recorded {
            Some((code, _)) => code,
            // SAFETY: the wrapper is installed, and these are the application's unchanged arguments.
            None => unsafe { self.pass_through(words) },
        }
    }

    /// The template for a call that completes or frees requests.
    ///
    /// # Safety
    /// The wrapper is installed, its function is of that kind, and `words` are the application's arguments to it.
    #[inline(always)]
    pub(crate) unsafe fn complete<Unique, const N: usize>(&self, words: [Word; N], caller: Caller) -> c_int {
        let (mut passed, mut scratch, mut heap) = (words, Scratch::uninit(), Vec::new());
        // SAFETY: these are the application's arguments to this wrapper's function.
        let mut arguments = unsafe { Arguments::new(self.spec, self.binding, &mut passed) };
        let (scratch, heap) = (&mut scratch, &mut heap);
        // SAFETY: the application is calling MPI on this thread, and the wrapper is installed and takes `N` arguments.
        // The closures run only while MPI is running, and `scratch` and `heap` outlive both. `saved` is made from the
        // same arguments for which MPI then returns `code`.
        let recorded = unsafe {
            mpi_events::record(
                &self.spec.function,
                caller,
                Timing::Always,
                #[inline(always)]
                move || {
                    let first_index = if arguments.is_fortran() { self.first_index(N) } else { 0 };
                    let saved = SavedRequests::save(&mut arguments, first_index, scratch, heap);
                    (self.forward(&mut arguments), arguments, saved)
                },
                #[inline(always)]
                |(code, arguments, saved), traffic| saved.finish(arguments, *code, traffic),
            )
        };
        match recorded {
            Some((code, ..)) => code,
            // SAFETY: the wrapper is installed, and these are the application's unchanged arguments.
            None => unsafe { self.pass_through(words) },
        }
    }

    /// The template for every other function.
    ///
    /// # Safety
    /// The wrapper is installed, and `words` are the application's arguments to its function.
    #[inline(always)]
    pub(crate) unsafe fn other<Unique, const N: usize>(&self, mut words: [Word; N], caller: Caller) -> c_int {
        const { assert!(N <= forward::MAX_WORDS) };
        // SAFETY: the wrapper is installed, and these are the application's arguments to its function.
        unsafe { self.shared_body(&mut words, caller) }
    }

    /// # Safety
    /// The wrapper is installed, and `words` are the application's arguments to its function.
    #[inline(never)]
    unsafe fn shared_body(&self, words: &mut [Word], caller: Caller) -> c_int {
        // SAFETY: the wrapper is installed, and the real function gets the application's own arguments. The family
        // says whether that function is `MPI_Init` or `MPI_Finalize`.
        unsafe {
            let mut arguments = Arguments::new(self.spec, self.binding, words);
            match self.spec.family {
                Family::Init => return lifecycle::init(|| self.forward_out_of_line(&mut arguments)),
                Family::Finalize => return lifecycle::finalize(|| self.forward_out_of_line(&mut arguments)),
                Family::SessionFinalize => lifecycle::session_finalize(),
                Family::Pcontrol => lifecycle::pcontrol(arguments.int(Role::Level)),
                _ => {
                    if let Some(code) = self.record(&mut arguments, caller) {
                        return code;
                    }
                }
            }
            forward::call(self.next(), arguments.words())
        }
    }

    /// Makes and records the call. Outside a recording it returns `None`, and has neither made the call nor changed
    /// its arguments.
    ///
    /// # Safety
    /// The wrapper is installed, and `arguments` are for its function. They are not used again after a result of
    /// `Some`, because they may then point to this function's stack.
    unsafe fn record(&self, arguments: &mut Arguments<'_>, caller: Caller) -> Option<c_int> {
        let mut status = MaybeUninit::<MPI_Status>::uninit();
        let status = status.as_mut_ptr();
        // SAFETY: the application is calling MPI on this thread, and the wrapper is installed. The closures run only
        // while MPI is running, and `status` lives until this function returns. The call counts as successful only
        // after a code of 0, and an ignored status has been replaced by then.
        let (code, arguments, _) = unsafe {
            mpi_events::record(
                &self.spec.function,
                caller,
                Timing::Always,
                move || {
                    let is_matched_recv = self.spec.family == Family::MatchedRecv;
                    let matched = is_matched_recv.then(|| receive::take_matched_message(arguments));
                    blocked_args::before_call(arguments);
                    arguments.replace_ignored_status(Role::Status, status);
                    (self.forward(arguments), &*arguments, matched.flatten())
                },
                |(code, arguments, matched), traffic| {
                    if *code != 0 {
                        return;
                    }
                    let call = SuccessfulCall::new(arguments);
                    match self.spec.family {
                        Family::Timed => blocked_args::after_call(call, 0),
                        Family::Start => table::start(call, traffic),
                        _ => {
                            blocked_args::after_call(call, 0);
                            table::note_new_request(call);
                            transfer::count(call, traffic);
                            receive::count(call, matched.as_ref(), traffic);
                        }
                    }
                },
            )
        }?;
        if code == 0 {
            // SAFETY: MPI has just returned success, and an ignored status was replaced.
            let call = unsafe { SuccessfulCall::new(arguments) };
            if history::is_constructor(self.spec) {
                mpi_events::catch_panic(|| history::note_constructor(call));
            }
            if self.spec.family == Family::CartCreate {
                mpi_events::catch_panic(|| lifecycle::record_grid(call));
            }
        }
        Some(code)
    }

    /// Calls the real function without recording anything.
    ///
    /// # Safety
    /// The wrapper is installed, and `words` are the application's arguments to its function.
    #[inline(always)]
    unsafe fn pass_through<const N: usize>(&self, words: [Word; N]) -> c_int {
        const { assert!(N <= forward::MAX_WORDS) };
        // SAFETY: `next` is the real function, and it gets the application's own arguments.
        unsafe { forward::call(self.next(), &words) }
    }

    /// One shared copy of [`Self::forward`], for the calls whose speed does not matter.
    ///
    /// # Safety
    /// The wrapper is installed, and `arguments` are for its function.
    #[inline(never)]
    unsafe fn forward_out_of_line(&self, arguments: &mut Arguments<'_>) -> c_int {
        // SAFETY: the wrapper is installed, and the arguments are for its function.
        unsafe { self.forward(arguments) }
    }

    /// Calls the real function, and returns its error code, which Fortran passes back in `ierror`.
    ///
    /// # Safety
    /// The wrapper is installed, and `arguments` are for its function and have not been forwarded before.
    #[inline(always)]
    unsafe fn forward(&self, arguments: &mut Arguments<'_>) -> c_int {
        let mut substitute_ierror: c_int = 0;
        // SAFETY: the real function gets the application's own arguments, except for outputs that the application
        // has declined: statuses, and `ierror`, which is optional in mpi_f08. `ierror` is never null when it is read.
        unsafe {
            let words = arguments.words();
            if let Some(at) = self.ierror_position.filter(|&at| words[at] == 0) {
                words[at] = &raw mut substitute_ierror as Word;
            }
            let returned = forward::call(self.next(), words);
            self.ierror_position.map_or(returned, |at| *(words[at] as *const c_int))
        }
    }

    /// Returns the index that this function gives to its first request.
    ///
    /// # Safety
    /// This thread may call MPI. The wrapper is installed for a Fortran function that completes or frees requests and
    /// takes `word_count` arguments.
    unsafe fn first_index(&self, word_count: usize) -> c_int {
        // SAFETY: `next` is that Fortran function, and this thread may call MPI.
        let find = || unsafe { fortran::first_index(self.next(), self.spec, word_count) };
        *self.cache.first_index.get_or_init(|| mpi_events::catch_panic(find).unwrap_or(1))
    }

    /// Returns the address of the real function: MPI's own, or another tool's wrapper. It is 0 until the wrapper is
    /// installed.
    #[inline(always)]
    pub(crate) fn next(&self) -> Word {
        self.cache.next.load(Relaxed)
    }

    /// Sets the real function. This must precede any call of the wrapper.
    ///
    /// # Safety
    /// `function` is a definition of this wrapper's symbol, for the MPI ABI that this crate was compiled for.
    pub(crate) unsafe fn set_next(&self, function: Word) {
        self.cache.next.store(function, Release);
    }
}
