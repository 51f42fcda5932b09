//! What every wrapper does.
//!
//! Sends, receives and completions are the frequent calls. Their templates are inlined into each symbol,
//! where all that depends on the table's row folds away. The other functions share one copy.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use rankscope_runtime::mpi_events;
use rankscope_runtime::mpi_events::{Caller, Timing};

use crate::arguments::{Arguments, Binding, Word};
use crate::completion::{Room, Watch};
use crate::receive::{self, SpareStatus};
use crate::spec::{Family, Role, Spec};
use crate::{clues, fortran, forward, kin, lifecycle, requests, transfer};

/// Apart from [`Wrapper`], so that the compiler sees that as constant.
pub struct Learnt {
    next: AtomicUsize,
    first_index: OnceLock<c_int>,
}

impl Learnt {
    pub const fn new() -> Self {
        Self { next: AtomicUsize::new(0), first_index: OnceLock::new() }
    }
}

pub struct Wrapper {
    pub symbol: &'static CStr,
    pub spec: &'static Spec,
    pub binding: Binding,
    /// Where Fortran's `ierror` is.
    pub error_at: Option<usize>,
    pub learnt: &'static Learnt,
}

/// In each template, `words` must be the application's arguments to this function. `Unique` is a type of the
/// symbol's own: the compiler inlines the body of a `catch_unwind` only if no other function shares it.
#[allow(clippy::extra_unused_type_parameters)]
impl Wrapper {
    /// For a send, a receive or both, unless persistent.
    #[inline(always)]
    pub unsafe fn exchange<Unique, const N: usize>(&self, words: [Word; N], caller: Caller) -> c_int {
        let (mut passed, mut status) = (words, SpareStatus::uninit());
        // SAFETY: as the caller promises.
        let mut arguments = unsafe { Arguments::new(self.spec, self.binding, &mut passed) };
        let timing = if arguments.has(Role::Request) { Timing::Sampled } else { Timing::Always };
        let recorded = mpi_events::record(
            &self.spec.function,
            caller,
            timing,
            #[inline(always)]
            || {
                clues::of_call(&arguments);
                arguments.redirect_if_ignored(Role::Status, status.as_mut_ptr());
                (self.forward(&mut arguments), arguments)
            },
            #[inline(always)]
            |(code, arguments), traffic| {
                if *code == 0 {
                    clues::of_request(arguments, 0);
                    transfer::exchange(arguments, traffic);
                }
            },
        );
        match recorded {
            Some((code, _)) => code,
            None => self.pass(words),
        }
    }

    /// For a call that completes or frees requests.
    #[inline(always)]
    pub unsafe fn complete<Unique, const N: usize>(&self, words: [Word; N], caller: Caller) -> c_int {
        let (mut passed, mut room, mut more_room) = (words, Room::uninit(), Vec::new());
        // SAFETY: as the caller promises.
        let mut arguments = unsafe { Arguments::new(self.spec, self.binding, &mut passed) };
        let (room, more_room) = (&mut room, &mut more_room);
        let recorded = mpi_events::record(
            &self.spec.function,
            caller,
            Timing::Always,
            #[inline(always)]
            move || {
                let first_index = if arguments.is_fortran() { self.first_index(N) } else { 0 };
                let watch = Watch::begin(&mut arguments, first_index, room, more_room);
                (self.forward(&mut arguments), arguments, watch)
            },
            #[inline(always)]
            |(code, arguments, watch), traffic| watch.end(arguments, *code, traffic),
        );
        match recorded {
            Some((code, ..)) => code,
            None => self.pass(words),
        }
    }

    /// For every other function.
    #[inline(always)]
    pub unsafe fn other<Unique, const N: usize>(&self, mut words: [Word; N], caller: Caller) -> c_int {
        const { assert!(N <= forward::MOST_WORDS) };
        // SAFETY: as the caller promises.
        unsafe { self.intercept(&mut words, caller) }
    }

    #[inline(never)]
    unsafe fn intercept(&self, words: &mut [Word], caller: Caller) -> c_int {
        // SAFETY: as the caller promises.
        let mut arguments = unsafe { Arguments::new(self.spec, self.binding, words) };
        match self.spec.family {
            Family::StartUp => return lifecycle::start_up(|| self.forward_any(&mut arguments)),
            Family::ShutDown => return lifecycle::shut_down(|| self.forward_any(&mut arguments)),
            Family::EndSession => lifecycle::end_session(),
            Family::Control => lifecycle::control(arguments.int(Role::Level)),
            _ => {
                if let Some(code) = self.record(&mut arguments, caller) {
                    return code;
                }
            }
        }
        // SAFETY: the real function gets the application's own arguments.
        unsafe { forward::call(self.next(), arguments.words) }
    }

    fn record(&self, arguments: &mut Arguments<'_>, caller: Caller) -> Option<c_int> {
        let mut status = SpareStatus::uninit();
        let status = status.as_mut_ptr();
        let (code, arguments, _) = mpi_events::record(
            &self.spec.function,
            caller,
            Timing::Always,
            move || {
                // The call destroys the message's handle.
                let taken = (self.spec.family == Family::Take).then(|| receive::take_message(arguments));
                clues::of_call(arguments);
                arguments.redirect_if_ignored(Role::Status, status);
                (self.forward(arguments), &*arguments, taken.flatten())
            },
            |(code, arguments, taken), traffic| match self.spec.family {
                _ if *code != 0 => {}
                Family::Timed => clues::of_request(arguments, 0),
                Family::Start => requests::start(arguments, traffic),
                _ => {
                    clues::of_request(arguments, 0);
                    requests::note_new(arguments);
                    transfer::count(arguments, traffic);
                    receive::count(arguments, taken.as_ref(), traffic);
                }
            },
        )?;
        if code == 0 && kin::is_concerned(self.spec) {
            mpi_events::catch_panic(|| kin::note(arguments));
        }
        if code == 0 && self.spec.family == Family::Grid {
            mpi_events::catch_panic(|| lifecycle::note_grid(arguments));
        }
        Some(code)
    }

    #[inline(always)]
    fn pass<const N: usize>(&self, words: [Word; N]) -> c_int {
        const { assert!(N <= forward::MOST_WORDS) };
        // SAFETY: the real function gets the application's own arguments.
        unsafe { forward::call(self.next(), &words) }
    }

    #[inline(never)]
    fn forward_any(&self, arguments: &mut Arguments<'_>) -> c_int {
        self.forward(arguments)
    }

    /// Calls the real function, and returns its error code.
    #[inline(always)]
    fn forward(&self, arguments: &mut Arguments<'_>) -> c_int {
        let mut unwanted_code: c_int = 0;
        // SAFETY: the real function gets the application's own arguments, but for outputs that the
        // application did not want: statuses, and `ierror`, which is optional in mpi_f08.
        unsafe {
            if let Some(at) = self.error_at.filter(|&at| arguments.words[at] == 0) {
                arguments.words[at] = &raw mut unwanted_code as Word;
            }
            let returned = forward::call(self.next(), arguments.words);
            self.error_at.map_or(returned, |at| *(arguments.words[at] as *const c_int))
        }
    }

    /// For a Fortran function that completes requests, and takes so many `words`.
    fn first_index(&self, words: usize) -> c_int {
        // SAFETY: this is that function, and the application is about to call it.
        let find = || unsafe { fortran::first_index(self.next(), self.spec, words) };
        *self.learnt.first_index.get_or_init(|| mpi_events::catch_panic(find).unwrap_or(1))
    }

    /// The function that the wrapper stands in front of. It is set before any call can reach the wrapper.
    #[inline(always)]
    pub fn next(&self) -> Word {
        self.learnt.next.load(Relaxed)
    }

    pub fn set_next(&self, function: Word) {
        self.learnt.next.store(function, Release);
    }
}
