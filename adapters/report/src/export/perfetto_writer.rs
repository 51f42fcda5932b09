//! Writes the packets of a file for Perfetto.

use std::io::{Result, Write};

use prost::Message;
use rankscope_model::text::printable;

use super::perfetto_schema::{EventType, Trace, TracePacket, TrackDescriptor, TrackEvent};

pub(super) struct PacketWriter<W> {
    out: W,
    /// The ID of the newest track. Tracks are numbered from 1.
    last_uuid: u64,
}

impl<W: Write> PacketWriter<W> {
    pub(super) fn new(out: W) -> Self {
        Self { out, last_uuid: 0 }
    }

    fn write_packet(&mut self, packet: TracePacket) -> Result<()> {
        let packet = TracePacket { trusted_packet_sequence_id: 1, ..packet };
        self.out.write_all(&Trace { packet: vec![packet] }.encode_to_vec())
    }

    /// Declares a track under a new ID, and returns that ID.
    pub(super) fn add_track(&mut self, descriptor: TrackDescriptor) -> Result<u64> {
        self.last_uuid += 1;
        let track_descriptor = Some(TrackDescriptor { uuid: self.last_uuid, ..descriptor });
        self.write_packet(TracePacket { track_descriptor, ..Default::default() })?;
        Ok(self.last_uuid)
    }

    pub(super) fn write_event(&mut self, at_ns: u64, event: TrackEvent) -> Result<()> {
        self.write_packet(TracePacket {
            timestamp: Some(at_ns),
            track_event: Some(event),
            ..Default::default()
        })
    }

    pub(super) fn write_interval(
        &mut self,
        track: u64,
        (start_ns, end_ns): (u64, u64),
        name: &str,
    ) -> Result<()> {
        self.write_event(start_ns, TrackEvent::begin(track, name))?;
        self.write_event(end_ns, TrackEvent::new(EventType::SliceEnd, track))
    }
}

impl TrackEvent {
    /// Returns the event that begins an interval.
    pub(super) fn begin(track: u64, name: &str) -> Self {
        Self { name: Some(printable(name)), ..Self::new(EventType::SliceBegin, track) }
    }
}

impl TrackDescriptor {
    /// Describes a track inside that of a process.
    pub(super) fn child(process_track: u64, name: &str) -> Self {
        Self { parent_uuid: Some(process_track), name: Some(printable(name)), ..Self::default() }
    }
}
