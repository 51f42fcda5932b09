//! The helper thread's end of one thread's buffers of trace events.

use std::ops::Range;

use rankscope_model::trace::Event;
use rtrb::Consumer;

#[derive(Default)]
pub(super) struct TraceReader {
    /// The buffer that the thread writes to, unless it has made a newer one since the last turn.
    buffer: Option<Consumer<Event>>,
    /// The addresses in that buffer from which events have been read.
    used: Option<Range<usize>>,
    /// The end of the last call that was read.
    pub call_end_ns: u64,
}

impl TraceReader {
    /// Passes the new events to `take`, in order. The thread writes to no buffer again once it has made a newer one.
    pub(super) fn take_events(&mut self, new_buffers: Vec<Consumer<Event>>, mut take: impl FnMut(&[Event])) {
        self.drain(&mut take);
        for buffer in new_buffers {
            (self.buffer, self.used) = (Some(buffer), None);
            self.drain(&mut take);
        }
    }

    fn drain(&mut self, take: &mut impl FnMut(&[Event])) {
        let Some(chunk) = self.buffer.as_mut().and_then(|buffer| buffer.read_chunk(buffer.slots()).ok())
        else {
            return;
        };
        for events in <[_; 2]>::from(chunk.as_slices()).into_iter().filter(|events| !events.is_empty()) {
            let call_end =
                |event: &Event| if let Event::Call { end_ns, .. } = event { Some(*end_ns) } else { None };
            self.call_end_ns = events.iter().rev().find_map(call_end).unwrap_or(self.call_end_ns);
            let [start, end] =
                [events.as_ptr_range().start, events.as_ptr_range().end].map(|it| it.expose_provenance());
            self.used =
                Some(self.used.take().map_or(start..end, |used| used.start.min(start)..used.end.max(end)));
            take(events);
        }
        chunk.commit_all();
    }

    /// Gives the buffer's pages back to the kernel. The thread keeps its buffer until its next event, which may never come.
    pub(super) fn finish(self) {
        let Some(used) = self.used else { return };
        // SAFETY: `sysconf` has no conditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (start, end) = (used.start.next_multiple_of(page_bytes), used.end / page_bytes * page_bytes);
        if start < end {
            // SAFETY: `self.buffer` keeps these pages allocated. They hold only events, which need no drop and are never read again.
            unsafe {
                libc::madvise(std::ptr::with_exposed_provenance_mut(start), end - start, libc::MADV_DONTNEED)
            };
        }
    }
}
