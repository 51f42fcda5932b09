//! Pairs each send with its receive, by MPI's rule that messages do not overtake each other.
//!
//! A *channel* is the messages from one rank to another with one communicator and tag. Its n-th send is received by its n-th
//! receive, in the order in which they were posted. But a trace can begin while messages are on their way, so a channel has
//! a *shift*: the number of its first receives whose sends are not traced, or if negative, of its first sends whose receives
//! are not. The counts of the earlier messages give the sum of the shifts for a pair of ranks. No message arrives before it
//! is sent, which gives each channel a least shift. The rest goes to the oldest messages.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::loading::EarlierCounts;
use crate::thread::CallId;
use crate::trace::{Message, Trace, UNMATCHED};

/// Sorts the messages into their channels, and the collectives into their instances.
pub(crate) fn sort(trace: &mut Trace) {
    // A receive that was posted before the trace began has no communicator, so it takes that of a send with its tag.
    let key = |message: &Message| (message.from, message.to, message.tag);
    let mut comms =
        FxHashMap::from_iter(trace.receives.iter().filter(|it| it.comm == 0).map(|it| (key(it), 0)));
    if !comms.is_empty() {
        trace.sends.iter().rev().for_each(|send| _ = comms.get_mut(&key(send)).map(|comm| *comm = send.comm));
        trace
            .receives
            .iter_mut()
            .filter(|it| it.comm == 0)
            .for_each(|receive| receive.comm = comms[&key(receive)]);
    }
    for messages in [&mut trace.sends, &mut trace.receives] {
        messages.shrink_to_fit();
        messages.sort_unstable_by_key(|it| (channel(it), it.posted != CallId::NONE, it.order));
    }
    trace.collectives.sort_unstable_by_key(|it| (it.comm, it.sequence, it.posted));
    trace.other_traffic.sort_by_key(|it| it.call);
}

fn channel(message: &Message) -> (u32, u32, u32, i32) {
    (message.from, message.to, message.comm, message.tag)
}

/// The indices of one channel's messages.
struct Channel {
    sends: Range<usize>,
    receives: Range<usize>,
    shift: i64,
}

/// Matches all messages. `slack_ns` is how far the clocks of two nodes may differ.
pub(crate) fn match_messages(trace: &mut Trace, earlier: &EarlierCounts, slack_ns: u64) {
    let (mut send, mut receive, mut channels) = (0, 0, Vec::new());
    let next = |trace: &Trace, send, receive| {
        [trace.sends.get(send), trace.receives.get(receive)].into_iter().flatten().map(channel).min()
    };
    while let Some((from, to, ..)) = next(trace, send, receive) {
        channels.clear();
        while let Some(key) = next(trace, send, receive).filter(|key| (key.0, key.1) == (from, to)) {
            let run = |messages: &[Message], at: &mut usize| {
                let start = *at;
                *at += messages[start..].iter().take_while(|it| channel(it) == key).count();
                start..*at
            };
            channels.push(Channel {
                sends: run(&trace.sends, &mut send),
                receives: run(&trace.receives, &mut receive),
                shift: 0,
            });
        }
        let count = |rank, peer, side: usize| earlier.get(&(rank, peer)).map_or(0, |counts| counts[side]);
        let (sent, received) = (count(from, to, 0), count(to, from, 1));
        if sent > 0 || received > 0 {
            Pair::new(trace, from, to, slack_ns)
                .inspect(|pair| pair.shift(&mut channels, sent.wrapping_sub(received).cast_signed()));
        }
        channels.iter().for_each(|channel| pair_up(channel, trace));
    }
}

/// Pairs the messages of a channel. A pair of unequal sizes is no message, and both its ends stay unmatched.
fn pair_up(Channel { sends, receives, shift }: &Channel, trace: &mut Trace) {
    trace.sends[sends.clone()]
        .iter_mut()
        .chain(&mut trace.receives[receives.clone()])
        .for_each(|it| it.partner = UNMATCHED);
    for (send, receive) in
        sends.clone().skip((-shift).max(0) as usize).zip(receives.clone().skip((*shift).max(0) as usize))
    {
        if trace.sends[send].bytes == trace.receives[receive].bytes {
            (trace.sends[send].partner, trace.receives[receive].partner) = (receive as u32, send as u32);
        }
    }
}

/// A sender and a receiver that are both traced.
struct Pair<'a> {
    trace: &'a Trace,
    slack_ns: u64,
    /// The receiver's calls are traced with their messages from this time on.
    receives_from_ns: u64,
    /// The sender's are up to this time.
    sends_until_ns: u64,
}

impl<'a> Pair<'a> {
    fn new(trace: &'a Trace, from: u32, to: u32, slack_ns: u64) -> Option<Self> {
        let [senders, receivers] = [from, to].map(|rank| &trace.threads[trace.threads_of(rank)]);
        let first_calls =
            receivers.iter().filter_map(|it| it.calls.iter().find(|call| call.start_ns >= it.span_ns.start));
        let receives_from_ns =
            first_calls.map(|call| call.start_ns).max().unwrap_or(receivers.first()?.span_ns.end);
        let sends_until_ns =
            senders.iter().filter_map(|it| Some(it.calls.last()?.start_ns)).min().unwrap_or(0);
        let slack_ns = if senders.first()?.node == receivers[0].node { 0 } else { slack_ns };
        Some(Self { trace, slack_ns, receives_from_ns, sends_until_ns })
    }

    fn sent_ns(&self, send: &Message) -> u64 {
        self.trace.call(send.posted).map_or(0, |call| call.start_ns)
    }

    fn received_ns(&self, receive: &Message) -> u64 {
        self.trace.call(receive.completed).map_or(u64::MAX, |call| call.end_ns)
    }

    fn messages(&self, channel: &Channel) -> [&'a [Message]; 2] {
        [&self.trace.sends[channel.sends.clone()], &self.trace.receives[channel.receives.clone()]]
    }

    /// Returns the least shift with which no message of the channel arrives before it is sent.
    fn least_shift(&self, channel: &Channel) -> i64 {
        let [sends, receives] = self.messages(channel);
        let sent_by = |ns: u64| sends.partition_point(|send| self.sent_ns(send) <= ns) as i64;
        let mut shift = -sent_by(self.receives_from_ns.saturating_add(self.slack_ns));
        for (at, receive) in (0..).zip(receives) {
            let by_ns = self.received_ns(receive).saturating_add(self.slack_ns);
            let is_possible = match usize::try_from(at - shift).map(|send| sends.get(send)) {
                Ok(Some(send)) => self.sent_ns(send) <= by_ns,
                Ok(None) => by_ns >= self.sends_until_ns,
                Err(_) => true,
            };
            if !is_possible {
                shift = at - sent_by(by_ns) + 1;
            }
        }
        shift
    }

    /// Gives the `channels` shifts that add up to `sum`, as far as they have the messages for that.
    fn shift(&self, channels: &mut [Channel], sum: i64) {
        channels.iter_mut().for_each(|channel| channel.shift = self.least_shift(channel));
        let rest = |channels: &[Channel]| sum.saturating_sub(channels.iter().map(|it| it.shift).sum());
        // The counts are exact, so it is the clocks that are wrong.
        if rest(channels) < 0 {
            channels.iter_mut().for_each(|channel| channel.shift = 0);
        }
        let rest = rest(channels);
        // The channel with the least key changes first. One whose next pair has unequal sizes is surely wrong as it is.
        let key = |channel: &Channel| {
            let ([sends, receives], skipped) =
                (self.messages(channel), channel.shift.unsigned_abs() as usize);
            let [send, receive] = if channel.shift < 0 { [skipped, 0] } else { [0, skipped] };
            let fits = sends.get(send).zip(receives.get(receive)).is_none_or(|(a, b)| a.bytes == b.bytes);
            Some(match (rest > 0, channel.shift < 0) {
                (true, true) => (fits, false, u64::MAX - self.sent_ns(sends.get(send - 1)?)),
                (true, false) => (fits, true, self.received_ns(receives.get(receive)?)),
                (false, _) => (fits, true, self.sent_ns(sends.get(send)?)),
            })
        };
        let mut heap = BinaryHeap::from_iter(
            channels.iter().enumerate().filter_map(|(at, it)| Some(Reverse((key(it)?, at)))),
        );
        for _ in 0..rest.unsigned_abs() {
            let Some(Reverse((_, at))) = heap.pop() else { return };
            channels[at].shift += rest.signum();
            heap.extend(key(&channels[at]).map(|key| Reverse((key, at))));
        }
    }
}
