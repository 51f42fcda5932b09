//! Exports a run for ui.perfetto.dev.
//!
//! A recording holds frames, which are one rank's totals over a range of steps. So each rank becomes a process with these
//! tracks: one that has an interval for each frame, one that divides each frame's time among tasks and MPI functions, and a
//! counter for each metric. Where the run was traced, `perfetto_events` adds the single events.
//!
//! A *slice* is each rank's data, summed over a range of steps. A *task* is a named, timed part of the
//! program.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use rankscope_model::basis::Basis;
use rankscope_model::frame::{Axis, Frame};
use rankscope_model::metric::Metric;
use rankscope_model::text::printable;
use rankscope_model::time_category::time_by_category;
use rankscope_store::run::Run;
use rankscope_store::slice::{Slice, describe};

use super::frames;
use super::perfetto_events::EventWriter;
use super::perfetto_schema::{CounterDescriptor, EventType, ProcessDescriptor, TrackDescriptor, TrackEvent};
use super::perfetto_writer::PacketWriter;

/// Writes the steps in `slice`.
pub fn perfetto(run: &Run, slice: &Slice, out: &mut impl Write) -> Result<()> {
    let (mut writer, trace) = (PacketWriter::new(out), slice.trace(run));
    let events = trace.as_ref().map(|trace| EventWriter::new(run, trace));
    for (&rank, history) in &run.ranks {
        let process = ProcessDescriptor {
            // Process 0 would be taken for the kernel's idle task.
            pid: u64::from(rank) + 1,
            process_name: printable(&format!("rank {rank} on {}", run.host(rank))),
        };
        let process_track =
            writer.add_track(TrackDescriptor { process: Some(process), ..Default::default() })?;
        events.iter().try_for_each(|events| events.write_rank(&mut writer, rank, process_track))?;
        writer.write_frames(run, rank, process_track, frames::in_slice(slice, history))?;
    }
    Ok(())
}

impl<W: Write> PacketWriter<W> {
    fn write_frames(
        &mut self,
        run: &Run,
        rank: u32,
        process_track: u64,
        frames: impl Iterator<Item = Frame>,
    ) -> Result<()> {
        // Amounts are shown per step, or per second if the run has no steps.
        let (symbols, basis) = (&run.symbols, Basis::for_axis(run.axis()));
        let child = |name: &str| TrackDescriptor::child(process_track, name);
        let frame_track = self.add_track(child(if basis == Basis::PerStep { "steps" } else { "windows" }))?;
        let time_track = self.add_track(child("time, summed and not in order"))?;
        // The track of each metric so far, and the last value written to it.
        let mut counters: BTreeMap<Metric, (u64, f64)> = BTreeMap::new();
        for frame in frames {
            let data = &frame.data;
            // A frame without a start and an end time has no place on a track.
            let Some((start_ns, end_ns)) = data.span_ns.0 else { continue };
            self.write_interval(frame_track, (start_ns, end_ns), &frame_title(run, &frame))?;
            let mut at_ns = start_ns;
            for (category, ns) in time_by_category(symbols, data).filter(|&(_, ns)| ns > 0) {
                let span = (at_ns, at_ns.saturating_add(ns).min(end_ns));
                self.write_interval(time_track, span, &category.name(symbols, !data.tasks.is_empty()))?;
                at_ns = span.1;
            }

            // A counter track keeps its value until the next event, so an amount that this frame lacks is set to
            // zero. A gauge is a sampled level, and keeps its last value.
            let mut amounts: BTreeMap<Metric, f64> =
                counters.keys().filter(|metric| !metric.is_gauge()).map(|&metric| (metric, 0.0)).collect();
            amounts.extend(Metric::amounts(symbols, rank, data));
            for (metric, amount) in amounts {
                let value = if metric.is_gauge() { amount } else { amount / basis.divisor_for(data) };
                let track = match counters.get(&metric) {
                    Some(&(_, last_value)) if last_value == value => continue,
                    Some(&(track, _)) => track,
                    None => {
                        let name = format!("{}, {}", metric.name(symbols), metric.basis_label(basis));
                        let counter = Some(CounterDescriptor { unit_name: printable(metric.unit(symbols)) });
                        self.add_track(TrackDescriptor { counter, ..child(&name) })?
                    }
                };
                counters.insert(metric, (track, value));
                let event = TrackEvent::new(EventType::Counter, track);
                self.write_event(start_ns, TrackEvent { double_counter_value: Some(value), ..event })?;
            }
        }
        Ok(())
    }
}

/// Names the steps of a frame. Until the first step hook, frames cover ticks of 10 ms, and the last such frame
/// holds the end of both the set-up and the first step.
fn frame_title(run: &Run, Frame { range, data }: &Frame) -> String {
    match (range.axis, data.steps.numbers.0) {
        (Axis::Tick, Some((number, _))) if run.axis() == Axis::Step => format!("set-up and step {number}"),
        (_, numbers) => describe(*range, numbers),
    }
}
