//! Records the spans of the `tracing` crate as tasks, which are the named pieces of work that rankscope times.

use std::cell::RefCell;

use rankscope_runtime::hooks::{Task, task};
use tracing::Subscriber;
use tracing::span::Id;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

thread_local! {
    /// The spans that this thread is in, outermost first. Each has its name, and the guard of its open task.
    static ENTERED: RefCell<Vec<(Id, &'static str, Task)>> = const { RefCell::new(Vec::new()) };
}

struct TaskLayer;

/// Returns a layer that records a task, with the span's name, from each entry into a span to the matching exit. It
/// does nothing outside a recording, and works beside other layers.
///
/// ```
/// use tracing_subscriber::prelude::*;
/// tracing_subscriber::registry().with(rankscope::tracing_layer()).init();
/// ```
pub fn tracing_layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    TaskLayer
}

// `try_with` fails only for a span that is entered or left while its thread ends. Such a span is not recorded.
impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TaskLayer {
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
                // Spans need not nest, but tasks must. So the tasks of the spans that were entered later end first,
                // and begin again once this one has ended.
                let inner = Vec::from_iter(entered.drain(at + 1..).rev().map(|(id, name, _)| (id, name)));
                entered.pop();
                entered.extend(inner.into_iter().rev().map(|(id, name)| (id, name, task(name))));
            }
        });
    }
}
