//! Checks the trace in a job's recording.

use std::collections::BTreeMap;

use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_store::slice::Slice;

use crate::sandbox::Sandbox;

impl Sandbox {
    /// Asserts that the trace of the whole run in `folder` has every message of the recording's sums, of each kind and with each
    /// peer, and that every send has its receive.
    #[track_caller]
    pub fn assert_trace_adds_up(&self, folder: &str) {
        let run = self.load(folder);
        let view = Slice::whole(&run).trace(&run).unwrap();
        let (trace, mut sums) = (&view.trace, [BTreeMap::new(), BTreeMap::new()]);
        let mut add = |side: usize, key: (u32, TrafficKind, Peer), messages: u64, bytes: u64| {
            let sum: &mut (u64, u64) = sums[side].entry(key).or_default();
            *sum = (sum.0 + messages, sum.1 + bytes);
        };
        for (&rank, history) in &run.ranks {
            history
                .total
                .traffic
                .iter()
                .for_each(|(key, it)| add(0, (rank, key.kind, key.peer), it.messages, it.bytes));
        }
        trace
            .sends
            .iter()
            .for_each(|it| add(1, (it.from, TrafficKind::PointToPoint, Peer::To(it.to)), 1, it.bytes));
        trace
            .receives
            .iter()
            .for_each(|it| add(1, (it.to, TrafficKind::PointToPoint, Peer::From(it.from)), 1, it.bytes));
        trace
            .other_traffic
            .iter()
            .for_each(|it| add(1, (trace.thread(it.call).rank, it.kind, it.peer), 1, it.bytes));
        sums[0].retain(|_, sum| *sum != (0, 0));
        assert_eq!(sums[1], sums[0]);
        assert_eq!((view.summary.unmatched, view.summary.matched), ([0, 0], trace.sends.len()));
        for send in &trace.sends {
            let receive = &trace.receives[send.partner().unwrap()];
            assert!(
                trace.call(send.posted).unwrap().start_ns <= trace.call(receive.completed).unwrap().end_ns,
                "{send:?}"
            );
        }
    }
}
