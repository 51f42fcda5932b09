//! The wrapper of one MPI function: how it forwards a call to the real function, and the body that all but the
//! frequent functions share, which times the call and counts its traffic.
//!
//! In the safety sections, "the application's arguments" are those of a call that it is making on this thread.

use std::cell::{Cell, OnceCell};
use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use mpi::ffi::{MPI_Request, MPI_Status};
use rankscope_runtime::mpi_events::{self, Caller};

use crate::arguments::{Arguments, Binding, Handle, SuccessfulCall, Word};
use crate::comm::{cache, history};
use crate::request::{receive, table};
use crate::spec::{Family, Role, Spec};
use crate::{blocked_args, fortran, forward, lifecycle, trace, transfer};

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

impl Wrapper {
    /// # Safety
    /// The wrapper is installed, and `words` are the application's arguments to its function.
    #[inline(never)]
    pub(crate) unsafe fn shared_body(&self, words: &[Cell<Word>], caller: Caller) -> c_int {
        // SAFETY: the wrapper is installed, and the real function gets the application's own arguments. The family
        // says whether that function is `MPI_Init` or `MPI_Finalize`.
        unsafe {
            let arguments = Arguments::new(self.spec, self.binding, words);
            match self.spec.family {
                Family::Init => return lifecycle::init(|| self.forward_out_of_line(&arguments)),
                Family::Finalize => return lifecycle::finalize(|| self.forward_out_of_line(&arguments)),
                Family::SessionFinalize => lifecycle::session_finalize(),
                Family::Pcontrol => lifecycle::pcontrol(arguments.int(Role::Level)),
                _ => {
                    if let Some(code) = self.record(&arguments, caller) {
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
    unsafe fn record(&self, arguments: &Arguments<'_>, caller: Caller) -> Option<c_int> {
        let mut status = MaybeUninit::<MPI_Status>::uninit();
        let (status, matched) = (status.as_mut_ptr(), OnceCell::new());
        // SAFETY: the application is calling MPI on this thread, and the wrapper is installed. The closures run only
        // while MPI is running, and `status` lives until this function returns. The call counts as successful only
        // after a code of 0, and an ignored status has been replaced by then.
        let code = unsafe {
            mpi_events::enter(&self.spec.function, caller)?.run(
                || &self.spec.function,
                |open| {
                    if self.spec.family == Family::MatchedRecv {
                        matched.get_or_init(|| receive::matched_message(arguments));
                    }
                    // After `MPI_Cancel`, a request may complete with or without its peer. In its family, only
                    // that function has this role.
                    if self.spec.family == Family::Timed
                        && let Some(request) = arguments.handle_at::<MPI_Request>(Role::Requests, 0)
                    {
                        table::find(request.key()).inspect(|request| request.origin.forget());
                    }
                    blocked_args::before_call(open, arguments);
                    arguments.replace_ignored_status(Role::Status, status);
                    self.forward(arguments)
                },
                |code, traffic| {
                    if code != 0 {
                        return;
                    }
                    let call = SuccessfulCall::new(arguments);
                    if self.spec.family == Family::Start {
                        return table::start(call, traffic);
                    }
                    let request = call.new_request().map(table::create);
                    let earlier_calls = transfer::count(call, request, traffic).unwrap_or(0);
                    blocked_args::after_call(call, request.map(|request| &request.origin), earlier_calls);
                    receive::count(call, request, matched.get().and_then(Option::as_ref), traffic);
                    traffic.trace(|| {
                        let parent = history::is_constructor(self.spec).then(|| cache::for_call(call))??;
                        trace::collective(call, parent.identity.collective_count())
                    });
                },
            )
        };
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

    /// One shared copy of [`Self::forward`], for the calls whose speed does not matter.
    ///
    /// # Safety
    /// The wrapper is installed, and `arguments` are for its function.
    #[inline(never)]
    unsafe fn forward_out_of_line(&self, arguments: &Arguments<'_>) -> c_int {
        // SAFETY: the wrapper is installed, and the arguments are for its function.
        unsafe { self.forward(arguments) }
    }

    /// Calls the real function, and returns its error code, which Fortran passes back in `ierror`.
    ///
    /// # Safety
    /// The wrapper is installed, and `arguments` are for its function and have not been forwarded before.
    #[inline(always)]
    pub(crate) unsafe fn forward(&self, arguments: &Arguments<'_>) -> c_int {
        let mut substitute_ierror: c_int = 0;
        // SAFETY: the real function gets the application's own arguments, except for outputs that the application
        // has declined: statuses, and `ierror`, which is optional in mpi_f08. `ierror` is never null when it is read.
        unsafe {
            let words = arguments.words();
            if let Some(at) = self.ierror_position.filter(|&at| words[at].get() == 0) {
                words[at].set(&raw mut substitute_ierror as Word);
            }
            let returned = forward::call(self.next(), words);
            self.ierror_position.map_or(returned, |at| *(words[at].get() as *const c_int))
        }
    }

    /// Returns the index that this function gives to its first request.
    ///
    /// # Safety
    /// This thread may call MPI. The wrapper is installed for a Fortran function that completes or frees requests and
    /// takes `word_count` arguments.
    pub(crate) unsafe fn first_index(&self, word_count: usize) -> c_int {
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
