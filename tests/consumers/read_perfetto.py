"""Prints a trace's tracks as JSON, by process. It is parsed with the schema in Perfetto's package."""

import json
import sys
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

stored = Path(sys.argv[1]).read_bytes()
trace = Trace.FromString(stored)
trace.DiscardUnknownFields()
assert trace.ByteSize() == len(stored), "the trace has fields that the schema lacks"

processes, tracks, counters, begun, clocks = {}, {}, set(), {}, {}
for packet in trace.packet:
    assert packet.trusted_packet_sequence_id > 0
    if packet.HasField("track_descriptor"):
        track = packet.track_descriptor
        assert track.uuid not in tracks
        if track.HasField("process"):
            tracks[track.uuid] = processes[track.process.pid] = {"name": track.process.process_name}
        else:
            tracks[track.uuid] = tracks[track.parent_uuid][track.name] = []
        if track.HasField("counter"):
            counters.add(track.uuid)
        continue
    event, now = packet.track_event, packet.timestamp
    assert now >= clocks.get(event.track_uuid, 0), "time runs backwards"
    assert (event.type == TrackEvent.TYPE_COUNTER) == (event.track_uuid in counters)
    clocks[event.track_uuid] = now
    if event.type == TrackEvent.TYPE_SLICE_BEGIN:
        assert event.track_uuid not in begun, "slices overlap"
        begun[event.track_uuid] = (event.name, now)
    elif event.type == TrackEvent.TYPE_SLICE_END:
        name, start = begun.pop(event.track_uuid)
        tracks[event.track_uuid].append([name, now - start])
    else:
        tracks[event.track_uuid].append(event.double_counter_value)
assert not begun
print(json.dumps([processes[pid] for pid in sorted(processes)]))
