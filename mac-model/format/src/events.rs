//! Encodes the events of a trace.
//!
//! Each event is a row of cells in the table of its type. A byte for each event gives the order of the types, and each table
//! is stored by [`columns`](crate::columns). `docs/format.md` lists the cells.

use rankscope_model::cells::Cells;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::limits::RECORD_EVENTS;
use rankscope_model::samples::Activity;
use rankscope_model::symbols::SymbolId;
use rankscope_model::trace::{Access, Dependence, Envelope, Event, TracePart};

use crate::columns::{pack, unpack};
use crate::error::RecordError;
use crate::payload::{compress, decompress};

/// The number of cells for each type of event.
const WIDTHS: [usize; 13] = [4, 7, 3, 1, 6, 3, 2, 2, 4, 5, 2, 3, 3];
const DEPENDENCES: [Dependence; 4] =
    [Dependence::All, Dependence::Root, Dependence::Some, Dependence::Neighbours];
const ACCESSES: [Access; 4] = [Access::Read, Access::Write, Access::Mutex, Access::Set];

/// Passes the number of an event's type and its cells to `add`.
#[inline]
fn to_row(event: &Event, mut add: impl FnMut(u8, &[u64])) {
    let id = |symbol: SymbolId| u64::from(symbol.0);
    match *event {
        Event::Call { start_ns, end_ns, site, count } => {
            add(0, &[start_ns, end_ns.wrapping_sub(start_ns), id(site), count.into()])
        }
        Event::Message { kind, peer, bytes, envelope: Envelope { comm, tag, request } } => {
            let (variant, other) = peer.to_parts();
            add(
                1,
                &[
                    kind as u64,
                    variant.into(),
                    other.into(),
                    bytes,
                    comm.into(),
                    tag.cast_unsigned().into(),
                    request,
                ],
            )
        }
        Event::Posted { request, comm, matched } => add(2, &[request, comm.into(), matched]),
        Event::Completed { request } => add(3, &[request]),
        Event::Collective { dependence, comm, group, sequence, root, request } => {
            add(4, &[dependence as u64, comm.into(), id(group), sequence.into(), root.into(), request])
        }
        Event::Earlier { peer, sent, received } => add(5, &[peer.into(), sent, received]),
        Event::Task { at_ns, task } => add(6, &[at_ns, id(task)]),
        Event::Step { at_ns, number } => add(7, &[at_ns, number.cast_unsigned()]),
        Event::Sample { at_ns, weight_ns, stack, activity } => {
            add(8, &[at_ns, weight_ns, id(stack), activity as u64])
        }
        Event::OmpCreated { at_ns, id: task, parent, site, threads } => {
            add(9, &[at_ns, task, parent, id(site), threads.into()])
        }
        Event::OmpDepends { address, access } => add(10, &[address, access as u64]),
        Event::OmpRuns { at_ns, id, finished } => add(11, &[at_ns, id, finished]),
        Event::OmpJoined { at_ns, id, is_group } => add(12, &[at_ns, id, is_group.into()]),
    }
}

/// Reverses [`to_row`].
#[inline]
fn from_row(event_type: u8, row: &[u64]) -> Option<Event> {
    let id = |cell: u64| SymbolId(cell as u32);
    Some(match (event_type, row) {
        (0, &[start_ns, ns, site, count]) => {
            Event::Call { start_ns, end_ns: start_ns.wrapping_add(ns), site: id(site), count: count as u32 }
        }
        (1, &[kind, variant, other, bytes, comm, tag, request]) => Event::Message {
            kind: TrafficKind::read(&[kind])?,
            peer: Peer::from_parts(variant as u8, other as u32)?,
            bytes,
            envelope: Envelope { comm: comm as u32, tag: tag as i32, request },
        },
        (2, &[request, comm, matched]) => Event::Posted { request, comm: comm as u32, matched },
        (3, &[request]) => Event::Completed { request },
        (4, &[dependence, comm, group, sequence, root, request]) => Event::Collective {
            dependence: *DEPENDENCES.get(dependence as usize)?,
            comm: comm as u32,
            group: id(group),
            sequence: sequence as u32,
            root: root as u32,
            request,
        },
        (5, &[peer, sent, received]) => Event::Earlier { peer: peer as u32, sent, received },
        (6, &[at_ns, task]) => Event::Task { at_ns, task: id(task) },
        (7, &[at_ns, number]) => Event::Step { at_ns, number: number.cast_signed() },
        (8, &[at_ns, weight_ns, stack, activity]) => {
            Event::Sample { at_ns, weight_ns, stack: id(stack), activity: Activity::read(&[activity])? }
        }
        (9, &[at_ns, task, parent, site, threads]) => {
            Event::OmpCreated { at_ns, id: task, parent, site: id(site), threads: threads as u32 }
        }
        (10, &[address, access]) => Event::OmpDepends { address, access: *ACCESSES.get(access as usize)? },
        (11, &[at_ns, id, finished]) => Event::OmpRuns { at_ns, id, finished },
        (12, &[at_ns, id, is_group]) => Event::OmpJoined { at_ns, id, is_group: is_group != 0 },
        _ => return None,
    })
}

/// Returns `part` with these events, of which there may be [`RECORD_EVENTS`].
pub fn with_events(part: TracePart, events: &[Event]) -> Result<TracePart, RecordError> {
    let (mut plain, mut tables) = (Vec::with_capacity(8 * events.len()), WIDTHS.map(|_| Vec::new()));
    for event in events {
        to_row(event, |event_type, row| {
            plain.push(event_type);
            tables[usize::from(event_type)].extend_from_slice(row);
        });
    }
    tables.iter().zip(WIDTHS).for_each(|(cells, width)| pack(cells, width, &mut plain));
    let mut bytes = Vec::new();
    compress(&plain, &mut bytes)?;
    Ok(TracePart { count: events.len() as u32, events: bytes, ..part })
}

/// Passes each event of `part` to `take`, in order.
pub fn for_each_event(part: &TracePart, mut take: impl FnMut(Event)) -> Result<(), RecordError> {
    if part.count as usize > RECORD_EVENTS {
        return Err(RecordError::TooLarge);
    }
    let plain = decompress(&part.events)?;
    let (types, mut rest) = plain.split_at_checked(part.count as usize).ok_or(RecordError::Malformed)?;
    let (mut rows, mut tables) = ([0; WIDTHS.len()], WIDTHS.map(|_| Vec::new()));
    for &event_type in types {
        *rows.get_mut(usize::from(event_type)).ok_or(RecordError::Malformed)? += 1;
    }
    for (at, cells) in tables.iter_mut().enumerate() {
        unpack(&mut rest, rows[at], WIDTHS[at], cells)?;
    }
    let mut unread = tables.each_ref().map(Vec::as_slice);
    for &event_type in types {
        let row = unread[usize::from(event_type)].split_off(..WIDTHS[usize::from(event_type)]);
        take(row.and_then(|row| from_row(event_type, row)).ok_or(RecordError::Malformed)?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_of_event_comes_back_in_its_order() {
        let of_type = |event_type: u8, cell| {
            from_row(event_type, &vec![cell; WIDTHS[usize::from(event_type)]]).unwrap()
        };
        let mut events =
            Vec::from_iter([2, 0, 1].into_iter().flat_map(|cell| (0..13).map(move |it| of_type(it, cell))));
        let envelope = Envelope { comm: u32::MAX, tag: -1, request: u64::MAX };
        events.push(Event::Message {
            kind: TrafficKind::PointToPoint,
            peer: Peer::From(7),
            bytes: 1 << 40,
            envelope,
        });
        events.push(Event::Step { at_ns: u64::MAX, number: -3 });
        let (part, mut read) = (with_events(TracePart::default(), &events).unwrap(), Vec::new());
        for_each_event(&part, |event| read.push(event)).unwrap();
        assert_eq!(read, events);
        assert_eq!(for_each_event(&TracePart { count: 5000, ..part }, drop), Err(RecordError::Malformed));
    }
}
