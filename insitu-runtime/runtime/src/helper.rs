//! Each rank's helper thread, which does all work on the rank's records that need not happen at once.
//!
//! Ten times a second, it takes the *cuts* (the growth of the counters up to each end of a frame), builds the frames,
//! runs the collectors, and encodes and sends the result. A frame is what the rank did over a range of steps or of
//! 10 ms ticks. While the application makes no call, the helper thread also cuts the frames. It never calls MPI,
//! and never waits for a file or for another rank.

use std::sync::Mutex;
use std::time::Duration;

use rankscope_recorder::collectors::background_cpu::{self, Worker};
use rankscope_recorder::frames::{Cuts, FrameBuilder, FrameCutter};
use rankscope_recorder::guard::{catch_panic, has_failed, lock, warn};
use rankscope_recorder::stack::on_large_stack;
use rankscope_recorder::{state, symbols};

use crate::machine::affinity::{self, Mask};
use crate::spawn::spawn_without_signals;
use crate::trace::sender::TraceSender;
use crate::transport::route::Route;
use crate::transport::send_queue::SendQueue;
use crate::{clock, session};

/// The time between two turns of the thread. All ranks' turns fall together, which disturbs a job the least.
const TURN_NS: u64 = 100_000_000;
/// A step that lasts longer than this is cut into pieces, so that it shows while it runs.
const LONG_STEP_NS: u64 = 125_000_000;

/// It is locked before the session, never after.
static PIPELINE: Mutex<Option<Pipeline>> = Mutex::new(None);

/// The stages from a rank's cuts to its node's leader or beyond.
pub(crate) struct Pipeline {
    /// It is `None` once the rank has stopped recording and its last frame is built.
    builder: Option<FrameBuilder>,
    cuts: Cuts,
    queue: SendQueue,
    traces: TraceSender,
    /// Whether the rank's last batch has been given to the route.
    pub(crate) has_sent_last: bool,
    pub(crate) route: Route,
}

/// Starts the thread, away from `ranks_cpus`, the CPUs of the node's ranks. The session must have been installed.
pub(crate) fn start(builder: Option<FrameBuilder>, queue: SendQueue, route: Route, ranks_cpus: Mask) {
    let (cuts, traces) = Default::default();
    *lock(&PIPELINE) = Some(Pipeline { builder, cuts, queue, traces, has_sent_last: false, route });
    if let Err(error) = spawn_without_signals("rankscope-help", move || run(&ranks_cpus)) {
        warn("threads", || {
            format!(
                "rankscope's helper thread could not be started: {error}; recording costs more, and a rank's data \
                 waits while it makes no MPI call"
            )
        });
        session::with_unmeasured(0, |session| session.stand_in_due_ns = TURN_NS);
    }
}

fn run(ranks_cpus: &Mask) {
    affinity::move_away_from(ranks_cpus);
    let mut cpu_ns = 0;
    loop {
        // A turn that was late is not made up for.
        let now_ns = clock::now_ns();
        std::thread::sleep(Duration::from_nanos((now_ns + TURN_NS / 8).next_multiple_of(TURN_NS) - now_ns));
        let mut pipeline = lock(&PIPELINE);
        let Some(pipeline) = pipeline.as_mut() else { return };
        catch_panic(|| pipeline.turn());
        background_cpu::sample_clock(Worker::Helper, libc::CLOCK_THREAD_CPUTIME_ID, &mut cpu_ns);
    }
}

/// Does a turn of the helper thread's work on the calling thread, which must not hold the session's lock.
pub(crate) fn stand_in() {
    if !state::is_forked_child() {
        on_large_stack(|| lock(&PIPELINE).as_mut().map(Pipeline::turn));
    }
}

/// Ends the thread, and returns its pipeline so that the end of the job can run it without delay.
pub(crate) fn take_pipeline() -> Option<Pipeline> {
    lock(&PIPELINE).take()
}

impl Pipeline {
    /// Builds the frames that have been cut, and sends what can be sent.
    pub(crate) fn turn(&mut self) {
        let now_ns = clock::now_ns();
        let sends = self.route.has_room();
        let taken = session::with_unmeasured(now_ns, |session| {
            session.record(|cutter| cutter.close_if_long(LONG_STEP_NS, now_ns));
            session.cutter.iter_mut().for_each(|cutter| cutter.swap_cuts(&mut self.cuts));
            if session.stand_in_due_ns != u64::MAX {
                session.stand_in_due_ns = now_ns + TURN_NS;
            }
            let has_frames = self.queue.weight() > 0 || self.cuts.end_a_frame();
            (session.ended_ns, sends.then(|| session.notes.take(has_frames)))
        });
        let (ended_ns, notes) = taken.unwrap_or_default();
        if let Some(builder) = self.builder.as_mut().filter(|_| !has_failed()) {
            catch_panic(|| {
                builder.read_collectors(ended_ns.unwrap_or_else(clock::now_ns));
                builder.build(&mut self.cuts, |frame| self.queue.add(frame));
                self.route.pass_on_trace_request();
                self.traces.turn(now_ns, ended_ns);
            });
        }
        let is_last = ended_ns.is_some() && !self.has_sent_last;
        let records = match notes {
            Some(mut notes) => {
                // A trace must not hold up the frames, so it gets what the route takes in a turn.
                notes[1].extend(self.traces.take_records(if is_last {
                    usize::MAX
                } else {
                    self.route.bytes_per_turn()
                }));
                catch_panic(|| self.queue.take(notes, symbols::take_new, is_last)).unwrap_or_default()
            }
            None => Vec::new(),
        };
        self.queue.keep_to_budget();
        self.has_sent_last |= sends && is_last;
        self.route.progress(records);
        self.builder.take_if(|_| is_last);
        if let Some(weight_error) = self.builder.as_ref().map(FrameBuilder::weight_error) {
            let calibrate = |cutter: &mut FrameCutter| {
                cutter.calibrate(weight_error, self.queue.bytes_per_weight, clock::now_ns())
            };
            session::with_unmeasured(0, |session| session.record(calibrate));
        }
    }
}
