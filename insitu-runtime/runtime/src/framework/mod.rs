//! What the adapters of frameworks tell the recorder. All of it is harmless outside a recording.

mod naming;
mod reentry;
pub mod team;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use rankscope_model::limits::{METADATA_BYTES, METADATA_KEYS};

pub use self::naming::{Label, call_at, function_at};
pub(crate) use self::reentry::Busy;
pub use self::reentry::unless_interrupting;
use crate::api::{HookCall, NO_PATCH, Text};
use crate::fault::{catch_panic, lock};
pub use crate::fork::is_forked_child;
use crate::hooks::send;
pub use crate::local::PthreadLocal;
use crate::record::handles::Handle;
pub use crate::record::handles::Origin;
pub use crate::record::tallies::{change_level, count_bytes};
use crate::record::tasks::THRIFT;
use crate::record::thread;
use crate::task::{self, Naming};
use crate::{loader, session, step_on};

/// For the moment of loading. A worker that asked the loader later might wait for ever, as [`PthreadLocal`] tells.
pub fn find_recorder() {
    LazyLock::force(&loader::ENTRY);
}

pub fn register(name: &str, origin: Origin) -> Handle {
    task::register_from(origin, &name.into())
}

/// For a name that comes again and again. Works at any time.
pub fn handle(label: Label<'_>) -> Handle {
    if is_forked_child() { 0 } else { catch_panic(|| label.handle(&mut thread::own().lock())).unwrap_or(0) }
}

/// Whether the job's patterns let tasks of this name be recorded.
pub fn is_wanted(name: &str) -> bool {
    THRIFT.get().is_none_or(|thrift| thrift.records(name))
}

/// Returns what [`end`] takes.
#[inline(always)]
pub fn begin(task: impl Naming) -> Handle {
    task::begin(task, NO_PATCH)
}

/// Passes over a task that did not begin.
#[inline(always)]
pub fn end(begun: Handle) {
    if begun != 0 {
        task::end(begun);
    }
}

static EARLY_METADATA: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// As the hook, but what comes before the recording is kept for it.
pub fn metadata(key: Text<'_>, value: Text<'_>) {
    if !session::is_unstarted() {
        send(HookCall::Metadata { key, value });
    } else if let mut early = lock(&EARLY_METADATA)
        && early.len() <= METADATA_KEYS
    {
        catch_panic(|| early.insert(key.name().into(), value.within(METADATA_BYTES).into()));
    }
}

pub(crate) fn take_early_metadata() -> BTreeMap<String, String> {
    std::mem::take(&mut lock(&EARLY_METADATA))
}

/// Ends the step with this number, unless it has ended already or something else ends the steps.
pub fn step(number: i64) {
    static ENDED_HERE: AtomicU64 = AtomicU64::new(0);
    if !session::is_recording() || step_on::is_on() || thread::own().is_in_mpi() {
        return;
    }
    catch_panic(|| {
        let (now_ns, mut done) = (session::settled_now_ns(), (0, 0));
        session::with(now_ns, |session| {
            session.record(|recorder| done = recorder.steps_done());
            let (steps, last_number) = done;
            if steps == ENDED_HERE.load(Relaxed) && (steps == 0 || number != last_number) {
                ENDED_HERE.store(steps + 1, Relaxed);
                session.step(now_ns, Some(number), None);
            }
        });
    });
}
