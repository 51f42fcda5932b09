//! What every wrapper does.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use rankscope_model::text::say;
use rankscope_runtime::probe;

use crate::arguments::{Arguments, Binding, Word};
use crate::completion::Watch;
use crate::spec::{Family, Role, Spec};
use crate::{fortran, lifecycle, linker, requests, transfer};

pub struct Wrapper {
    symbol: &'static CStr,
    spec: &'static Spec,
    binding: Binding,
    /// Where Fortran's `ierror` is.
    error_at: Option<usize>,
    next: OnceLock<Word>,
    first_index: OnceLock<c_int>,
}

impl Wrapper {
    pub const fn new(
        symbol: &'static CStr,
        spec: &'static Spec,
        binding: Binding,
        error_at: Option<usize>,
    ) -> Self {
        Self { symbol, spec, binding, error_at, next: OnceLock::new(), first_index: OnceLock::new() }
    }

    /// # Safety
    /// `words` are the application's arguments to this function.
    #[inline]
    pub unsafe fn call<const N: usize>(&self, words: &mut [Word; N]) -> c_int {
        const { assert!(N <= linker::MOST_WORDS) };
        // SAFETY: as the caller promises.
        self.intercept(unsafe { Arguments::new(self.spec, self.binding, words) })
    }

    fn intercept(&self, mut arguments: Arguments<'_>) -> c_int {
        match self.spec.family {
            Family::StartUp => return lifecycle::start_up(|| self.forward(&mut arguments)),
            Family::ShutDown => return probe::around_finalize(|| self.forward(&mut arguments)),
            Family::EndSession => lifecycle::end_session(),
            Family::Control => lifecycle::control(arguments.int(Role::Level)),
            _ => {
                if let Some(entered) = probe::enter(&self.spec.function) {
                    return self.record(entered, arguments);
                }
            }
        }
        // SAFETY: the real function gets the application's own arguments.
        unsafe { linker::call(self.next(), arguments.words) }
    }

    fn record(&self, entered: probe::Entered, mut arguments: Arguments<'_>) -> c_int {
        let mut watch = Watch::default();
        probe::contain(|| {
            if arguments.is_fortran() && self.spec.family == Family::Complete {
                let words = arguments.words.len();
                // SAFETY: this is that function, and the application is about to call it.
                watch.first_index = *self
                    .first_index
                    .get_or_init(|| unsafe { fortran::first_index(self.next(), self.spec, words) });
            }
            watch.begin(&mut arguments);
        });
        let code = self.forward(&mut arguments);
        entered.leave(|traffic| {
            if code == 0 {
                requests::note_new(&arguments);
                match self.spec.family {
                    Family::Start => requests::start(&arguments, traffic),
                    _ => transfer::count(&arguments, traffic),
                }
            }
            watch.end(&arguments, code, traffic);
        });
        if code == 0 && self.spec.family == Family::Grid {
            probe::contain(|| lifecycle::note_grid(&arguments));
        }
        code
    }

    /// Calls the real function, and returns its error code.
    fn forward(&self, arguments: &mut Arguments<'_>) -> c_int {
        let mut unwanted_code: c_int = 0;
        // SAFETY: the real function gets the application's own arguments, but for outputs that the
        // application did not want: statuses, and `ierror`, which is optional in mpi_f08.
        unsafe {
            let Some(at) = self.error_at else { return linker::call(self.next(), arguments.words) };
            if arguments.words[at] == 0 {
                arguments.words[at] = &raw mut unwanted_code as Word;
            }
            linker::call(self.next(), arguments.words);
            *(arguments.words[at] as *const c_int)
        }
    }

    fn next(&self) -> Word {
        *self.next.get_or_init(|| {
            linker::next(self.symbol).unwrap_or_else(|| {
                // The program cannot go on without its MPI call; the loader would have ended it likewise.
                say(format_args!(
                    "no loaded MPI library defines {:?}; link MPI after rankscope",
                    self.symbol
                ));
                std::process::exit(127)
            })
        })
    }
}
