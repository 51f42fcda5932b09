//! The spans of the `tracing` crate as tasks.

use std::cell::RefCell;

use rankscope_runtime::hooks::{Task, task};
use tracing::Subscriber;
use tracing::span::Id;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

thread_local! {
    static ENTERED: RefCell<Vec<(Id, &'static str, Task)>> = const { RefCell::new(Vec::new()) };
}

struct Spans;

/// A layer that makes each stay in a span a task with the span's name. It does nothing outside a recording,
/// and works beside other layers.
///
/// ```
/// use tracing_subscriber::prelude::*;
/// tracing_subscriber::registry().with(rankscope::tracing_layer()).init();
/// ```
pub fn tracing_layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    Spans
}

// A span may be entered while its thread's locals are being dropped, and is then passed over.
impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Spans {
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.metadata(id) {
            let name = span.name();
            let _ = ENTERED.try_with(|entered| entered.borrow_mut().push((id.clone(), name, task(name))));
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            if let Some(at) = entered.iter().rposition(|(open, ..)| open == id) {
                // Spans need not nest, and tasks must: those entered since then end, and begin again outside it.
                let since = Vec::from_iter(entered.drain(at + 1..).rev().map(|(id, name, _)| (id, name)));
                entered.pop();
                entered.extend(since.into_iter().rev().map(|(id, name)| (id, name, task(name))));
            }
        });
    }
}
