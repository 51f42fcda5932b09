//! The part of Perfetto's protobuf schema that the trace export writes.
//!
//! Names and tags are those of `perfetto_trace.proto`. Deriving the encoding here needs neither `protoc` nor a
//! build script. Perfetto's schema is proto2, so a field that is set is written even if it is zero.

use prost::{Enumeration, Message};

/// A whole trace. Encoded traces can be concatenated, so a long one is written a packet at a time.
#[derive(Message)]
pub(super) struct Trace {
    #[prost(message, repeated, tag = "1")]
    pub packet: Vec<TracePacket>,
}

/// Holds either one event or the declaration of one track.
#[derive(Message)]
pub(super) struct TracePacket {
    /// The time of the event, in nanoseconds.
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    /// Identifies the writer of the packet. Perfetto requires it for track events.
    #[prost(uint32, required, tag = "10")]
    pub trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = "11")]
    pub track_event: Option<TrackEvent>,
    #[prost(message, optional, tag = "60")]
    pub track_descriptor: Option<TrackDescriptor>,
}

/// Declares a track, which is one row of Perfetto's timeline.
#[derive(Message)]
pub(super) struct TrackDescriptor {
    #[prost(uint64, required, tag = "1")]
    pub uuid: u64,
    #[prost(string, optional, tag = "2")]
    pub name: Option<String>,
    /// Set if the track stands for a process, under which other tracks are grouped.
    #[prost(message, optional, tag = "3")]
    pub process: Option<ProcessDescriptor>,
    #[prost(uint64, optional, tag = "5")]
    pub parent_uuid: Option<u64>,
    /// Set if the track plots a value over time.
    #[prost(message, optional, tag = "8")]
    pub counter: Option<CounterDescriptor>,
}

#[derive(Message)]
pub(super) struct ProcessDescriptor {
    /// The schema has `int32`, which is encoded the same for every number that it can hold.
    #[prost(uint64, required, tag = "1")]
    pub pid: u64,
    #[prost(string, required, tag = "6")]
    pub process_name: String,
}

#[derive(Message)]
pub(super) struct CounterDescriptor {
    #[prost(string, required, tag = "6")]
    pub unit_name: String,
}

/// Begins or ends a named interval on a track, or sets the value of a counter track.
#[derive(Message)]
pub(super) struct TrackEvent {
    #[prost(enumeration = "EventType", required, tag = "9")]
    pub r#type: i32,
    #[prost(uint64, required, tag = "11")]
    pub track_uuid: u64,
    #[prost(string, optional, tag = "23")]
    pub name: Option<String>,
    #[prost(double, optional, tag = "44")]
    pub double_counter_value: Option<f64>,
    #[prost(message, repeated, tag = "4")]
    pub debug_annotations: Vec<DebugAnnotation>,
    /// An arrow begins at this interval for each of these IDs.
    #[prost(fixed64, repeated, packed = "false", tag = "47")]
    pub flow_ids: Vec<u64>,
    /// The arrows with these IDs end here.
    #[prost(fixed64, repeated, packed = "false", tag = "48")]
    pub terminating_flow_ids: Vec<u64>,
}

/// A name and a value that Perfetto lists for the selected interval.
#[derive(Message)]
pub(super) struct DebugAnnotation {
    #[prost(string, required, tag = "10")]
    pub name: String,
    #[prost(string, required, tag = "6")]
    pub string_value: String,
}

/// The values of [`TrackEvent`]'s type. Perfetto calls an interval a slice.
#[derive(Clone, Copy, Debug, Enumeration)]
pub(super) enum EventType {
    SliceBegin = 1,
    SliceEnd = 2,
    Instant = 3,
    Counter = 4,
}

impl TrackEvent {
    pub(super) fn new(event_type: EventType, track_uuid: u64) -> Self {
        Self { r#type: event_type.into(), track_uuid, ..Self::default() }
    }
}
