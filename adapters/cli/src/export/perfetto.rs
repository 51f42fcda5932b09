//! A Perfetto trace: each rank is a process, with its steps, where their time went, and a counter for each metric.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use rankscope_model::basis::Basis;
use rankscope_model::frame::{Axis, Frame};
use rankscope_model::metric::Metric;
use rankscope_model::text::printable;
use rankscope_model::time_category::time_by_category;
use rankscope_store::run::Run;
use rankscope_store::slice::describe;

use super::frames;
use super::protobuf::Message;
use crate::recording::Recording;

/// The numbers of Perfetto's schema, by message.
mod field {
    pub const TRACE_PACKET: u64 = 1;

    pub const PACKET_TIMESTAMP: u64 = 8;
    pub const PACKET_SEQUENCE: u64 = 10;
    pub const PACKET_EVENT: u64 = 11;
    pub const PACKET_TRACK: u64 = 60;

    pub const TRACK_UUID: u64 = 1;
    pub const TRACK_NAME: u64 = 2;
    pub const TRACK_PROCESS: u64 = 3;
    pub const TRACK_PARENT: u64 = 5;
    pub const TRACK_COUNTER: u64 = 8;

    pub const PROCESS_ID: u64 = 1;
    pub const PROCESS_NAME: u64 = 6;

    pub const COUNTER_UNIT_NAME: u64 = 6;

    pub const EVENT_TYPE: u64 = 9;
    pub const EVENT_TRACK: u64 = 11;
    pub const EVENT_NAME: u64 = 23;
    pub const EVENT_VALUE: u64 = 44;
}

#[derive(Clone, Copy)]
enum Event {
    Begin = 1,
    End = 2,
    Counter = 4,
}

impl Event {
    fn on(self, track: u64) -> Message {
        Message::default().integer(field::EVENT_TYPE, self as u64).integer(field::EVENT_TRACK, track)
    }
}

struct Trace<W> {
    out: W,
    tracks: u64,
}

impl<W: Write> Trace<W> {
    fn packet(&mut self, packet: Message) -> Result<()> {
        let packet = packet.integer(field::PACKET_SEQUENCE, 1);
        self.out.write_all(&Message::default().message(field::TRACE_PACKET, packet).0)
    }

    /// Returns the track's number.
    fn track(&mut self, descriptor: Message) -> Result<u64> {
        self.tracks += 1;
        let descriptor = descriptor.integer(field::TRACK_UUID, self.tracks);
        self.packet(Message::default().message(field::PACKET_TRACK, descriptor)).map(|()| self.tracks)
    }

    fn event(&mut self, at_ns: u64, event: Message) -> Result<()> {
        self.packet(
            Message::default().integer(field::PACKET_TIMESTAMP, at_ns).message(field::PACKET_EVENT, event),
        )
    }

    fn slice(&mut self, track: u64, (start_ns, end_ns): (u64, u64), name: &str) -> Result<()> {
        self.event(start_ns, Event::Begin.on(track).text(field::EVENT_NAME, &printable(name)))?;
        self.event(end_ns, Event::End.on(track))
    }

    fn rank(&mut self, run: &Run, rank: u32, frames: impl Iterator<Item = Frame>) -> Result<()> {
        let (symbols, basis) = (&run.symbols, Basis::for_axis(run.axis()));
        // Process 0 would be taken for the kernel's idle task.
        let process = Message::default()
            .integer(field::PROCESS_ID, u64::from(rank) + 1)
            .text(field::PROCESS_NAME, &printable(&format!("rank {rank} on {}", run.host(rank))));
        let process = self.track(Message::default().message(field::TRACK_PROCESS, process))?;
        let child = |name: &str| {
            Message::default().integer(field::TRACK_PARENT, process).text(field::TRACK_NAME, &printable(name))
        };
        let steps = self.track(child(if basis == Basis::PerStep { "steps" } else { "windows" }))?;
        let shares = self.track(child("time, summed and not in order"))?;
        let mut counters: BTreeMap<Metric, (u64, f64)> = BTreeMap::new();
        for frame in frames {
            let activity = &frame.data;
            let Some((start_ns, end_ns)) = activity.span_ns.0 else { continue };
            self.slice(steps, (start_ns, end_ns), &title(run, &frame))?;
            let mut at_ns = start_ns;
            for (piece, ns) in time_by_category(symbols, activity).filter(|&(_, ns)| ns > 0) {
                let span = (at_ns, at_ns.saturating_add(ns).min(end_ns));
                self.slice(shares, span, &piece.name(symbols, !activity.tasks.is_empty()))?;
                at_ns = span.1;
            }

            // A counter holds its value until the next, so what has stopped must go back to zero.
            let mut values: BTreeMap<Metric, f64> =
                counters.keys().filter(|metric| !metric.is_gauge()).map(|&metric| (metric, 0.0)).collect();
            values.extend(Metric::amounts(symbols, rank, activity));
            for (metric, amount) in values {
                let value = if metric.is_gauge() { amount } else { amount / basis.divisor_for(activity) };
                let track = match counters.get(&metric) {
                    Some(&(_, held)) if held == value => continue,
                    Some(&(track, _)) => track,
                    None => {
                        let unit = printable(metric.unit(symbols));
                        let name = format!("{}, {}", metric.name(symbols), metric.basis_label(basis));
                        let counter = Message::default().text(field::COUNTER_UNIT_NAME, &unit);
                        self.track(child(&name).message(field::TRACK_COUNTER, counter))?
                    }
                };
                counters.insert(metric, (track, value));
                self.event(start_ns, Event::Counter.on(track).real(field::EVENT_VALUE, value))?;
            }
        }
        Ok(())
    }
}

fn title(run: &Run, Frame { range: window, data: activity }: &Frame) -> String {
    match (window.axis, activity.steps.numbers.0) {
        (Axis::Tick, Some((number, _))) if run.axis() == Axis::Step => format!("set-up and step {number}"),
        (_, numbers) => describe(*window, numbers),
    }
}

pub fn write(recording: &Recording, out: &mut impl Write) -> anyhow::Result<()> {
    let mut trace = Trace { out, tracks: 0 };
    for (&rank, history) in &recording.run.ranks {
        trace.rank(&recording.run, rank, frames::of(recording, history))?;
    }
    Ok(())
}
