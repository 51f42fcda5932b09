//! Every hook, in every language, becomes a [`HookCall`] to the process's one recorder.
//!
//! A Rust simulation may be older or newer than the `librankscope` that it meets, so the layout of these
//! types is frozen. A new hook gets a new type of call, with its own exported entry point.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::OnceLock;

use mpi::ffi::MPI_Comm;
use rankscope_model::gauge::Gauge;
use rankscope_model::limits::{METADATA_BYTES, NAME_BYTES};

use crate::fault::{catch_panic, lock, warn};
use crate::hooks::Patch;
use crate::record::patches::Held;
use crate::record::thread;
use crate::session::{self, WISHES};
pub use crate::setup::mpi_is_running;
use crate::{clock, loader, steer, step_on, task};

/// In place of a patch id: the call is about the rank.
pub const NO_PATCH: u64 = u64::MAX;

/// A borrowed slice, or a null pointer from a careless caller.
#[repr(C)]
pub struct Borrowed<'a, T> {
    start: *const T,
    length: usize,
    lifetime: PhantomData<&'a [T]>,
}

pub type Text<'a> = Borrowed<'a, u8>;

impl<'a, T> Borrowed<'a, T> {
    /// # Safety
    /// `start` is null, or points to `length` values that live for `'a`.
    pub unsafe fn from_raw(start: *const T, length: usize) -> Self {
        Self { start, length, lifetime: PhantomData }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&'a [T]> {
        // SAFETY: both constructors ensure it.
        (!self.start.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.start, self.length) })
    }
}

impl<'a, T> From<&'a [T]> for Borrowed<'a, T> {
    fn from(slice: &'a [T]) -> Self {
        Self { start: slice.as_ptr(), length: slice.len(), lifetime: PhantomData }
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        text.as_bytes().into()
    }
}

impl<'a> Text<'a> {
    /// The text, mended if need be.
    pub(crate) fn within(&self, limit: usize) -> Cow<'a, str> {
        let bytes = self.get().unwrap_or_else(|| {
            warn("null name", || "a hook was given a null pointer for a name; it is called “(null)”".into());
            b"(null)"
        });
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(limit)]);
        if bytes.len() > limit {
            warn("long name", || format!("the text “{text:.40}…” is cut to the limit of {limit} bytes"));
        } else if matches!(text, Cow::Owned(_)) {
            warn("encoding", || format!("the text “{text:.40}” is not UTF-8"));
        }
        text
    }

    pub(crate) fn name(&self) -> Cow<'a, str> {
        self.within(NAME_BYTES)
    }
}

#[repr(C, u32)]
pub enum HookCall<'a> {
    Setting {
        name: Text<'a>,
        value: Text<'a>,
    },
    Init {
        comm: MPI_Comm,
    },
    Finalize,
    Step,
    /// The least `number` stands for the next one, and a `time` that is not finite for none.
    StepAt {
        number: i64,
        time: f64,
    },
    /// Answers with the token that [`HookCall::CloseTask`] takes, or 0.
    BeginTask {
        name: Text<'a>,
        patch: u64,
    },
    EndTask {
        name: Text<'a>,
    },
    CloseTask {
        token: u64,
    },
    Duration {
        name: Text<'a>,
        patch: u64,
        seconds: f64,
    },
    Patches {
        patches: Borrowed<'a, Patch>,
    },
    Metric {
        name: Text<'a>,
        unit: Text<'a>,
        patch: u64,
        value: f64,
    },
    Metadata {
        key: Text<'a>,
        value: Text<'a>,
    },
    Snapshot {
        name: Text<'a>,
    },
}

pub type Entry = unsafe extern "C" fn(&HookCall<'_>) -> u64;

/// The hooks for tasks by handle, through `rankscope_task_call_v1`.
#[repr(C, u32)]
pub enum TaskCall<'a> {
    /// Answers with the handle.
    Register { name: Text<'a> },
    /// Answers as [`HookCall::BeginTask`] does.
    Begin { handle: u32, patch: u64 },
}

pub type TaskEntry = extern "C" fn(&TaskCall<'_>) -> u64;

/// Makes a call on this copy of the recorder.
pub extern "C" fn perform_task(call: &TaskCall<'_>) -> u64 {
    match call {
        TaskCall::Register { name } => task::register(name).into(),
        &TaskCall::Begin { handle, patch } => task::begin(handle, patch).into(),
    }
}

/// Makes a call on the process's one recorder, which may be in another library.
///
/// # Safety
/// For [`HookCall::Init`], `comm` is a communicator or null, and this thread may call MPI.
#[inline]
pub unsafe fn send(call: &HookCall<'_>) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { (*loader::ENTRY)(call) }
}

/// Makes a call on this copy of the recorder.
///
/// # Safety
/// As for [`send`].
pub unsafe extern "C" fn perform(call: &HookCall<'_>) -> u64 {
    match call {
        HookCall::BeginTask { name, patch } => return task::begin(name, *patch).into(),
        HookCall::EndTask { name } => task::end(name),
        &HookCall::CloseTask { token } => task::end(token as task::Handle),
        HookCall::Setting { .. } | HookCall::Init { .. } => {
            // SAFETY: as the caller promises.
            unsafe { perform_other(call) }
        }
        // SAFETY: as above.
        _ if session::is_recording() => unsafe { perform_other(call) },
        _ => {}
    }
    0
}

/// # Safety
/// As for [`send`].
#[inline(never)]
unsafe fn perform_other(call: &HookCall<'_>) {
    catch_panic(|| {
        match call {
            HookCall::Setting { name, value } if session::is_unstarted() => {
                lock(&WISHES).settings.push((name.name().into(), value.within(METADATA_BYTES).into()));
            }
            // SAFETY: the caller vouches for the communicator and the thread.
            &HookCall::Init { comm } => unsafe { init(comm) },
            _ if !session::is_recording() => {}
            _ if !thread::own().is_in_mpi() => record(call, session::settled_now_ns()),
            // In a callback from MPI the session may be held by the very call that runs it, so only the
            // thread's own lane can be used.
            HookCall::Duration { .. } | HookCall::Metric { .. } => record(call, clock::now_ns()),
            _ => warn("callback", || {
                "a hook other than a task or a metric was called inside an MPI call; it is ignored".into()
            }),
        }
    });
}

/// Runs its argument once MPI's functions can be called, or warns that they cannot.
pub type InitPreparation = fn(&mut dyn FnMut());

static INIT_PREPARATION: OnceLock<InitPreparation> = OnceLock::new();

/// For the wrappers, which know the process's MPI library.
pub fn prepare_init_with(preparation: InitPreparation) {
    INIT_PREPARATION.get_or_init(|| preparation);
}

/// The init hook, on this copy of the recorder.
///
/// # Safety
/// `comm` is a communicator or null, and this thread may call MPI.
unsafe fn init(comm: MPI_Comm) {
    // SAFETY: the caller vouches for the communicator and the thread.
    let mut start = || unsafe {
        steer::note_init(comm);
        session::start(comm);
    };
    INIT_PREPARATION.get().inspect(|prepare| prepare(&mut start));
}

fn record(call: &HookCall<'_>, now_ns: u64) {
    if matches!(call, HookCall::Step | HookCall::StepAt { .. }) {
        step_on::yield_to_hook();
    }
    match call {
        HookCall::Setting { .. } | HookCall::Init { .. } => {}
        HookCall::BeginTask { .. } | HookCall::EndTask { .. } | HookCall::CloseTask { .. } => {}
        HookCall::Finalize => session::with(now_ns, |session| {
            session.finish(now_ns);
            session.pump_from_hook(now_ns);
        }),
        HookCall::Step => session::with(now_ns, |session| session.step(now_ns, None, None)),
        &HookCall::StepAt { number, time } => {
            let number = (number != i64::MIN).then_some(number);
            session::with(now_ns, |session| session.step(now_ns, number, time.is_finite().then_some(time)));
        }
        HookCall::Duration { name, patch, seconds } if (0.0..1e9).contains(seconds) => {
            task::metered(|_, mut lane| {
                let handle = lane.handle(name);
                lane.report_duration(handle, *patch, (seconds * 1e9).round() as u64);
                (lane, ())
            });
        }
        HookCall::Duration { name, seconds, .. } => {
            let name = name.name();
            warn("duration", || format!("a duration of {seconds} s for “{name}” is left out"));
        }
        HookCall::Patches { patches } => {
            let held = Held::new(patches.get().unwrap_or_default());
            session::with(now_ns, |session| session.record(|recorder| recorder.set_patches(held, now_ns)));
        }
        HookCall::Metric { name, unit, patch, value } if value.is_finite() => {
            task::metered(|_, mut lane| {
                let unit = unit.get().map(|_| unit.name()).unwrap_or_default();
                lane.sample(&name.name(), &unit, *patch, Gauge::from_sample(*value, now_ns));
                (lane, ())
            });
        }
        HookCall::Metric { name, value, .. } => {
            let name = name.name();
            warn("metric", || {
                format!("metric “{name}” was {value}; values that are not finite are left out")
            });
        }
        HookCall::Metadata { key, value } => {
            session::with(now_ns, |session| {
                session.outbox.set_metadata(&key.name(), &value.within(METADATA_BYTES))
            });
        }
        HookCall::Snapshot { name } => {
            session::with(now_ns, |session| session.snapshot(&name.name(), now_ns))
        }
    }
}
pub use crate::steer::call::{SteerCall, perform as perform_steer, send as send_steer};
