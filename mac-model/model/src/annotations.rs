//! The records of a run that are not measurements: metadata, warnings, steering and stalls.

use std::collections::BTreeMap;

use crate::limits::MARKS;
use crate::record::{Message, Metadata, Warning};
use crate::stall::Stall;
use crate::steering::{Mark, Panel};

/// What is still current of the records that a long run repeats.
#[derive(Debug, Default)]
pub struct Annotations {
    /// The application's metadata, by key. Where ranks disagree, the lowest rank's value is kept.
    pub metadata: BTreeMap<String, Metadata>,
    /// The first warning for each cause.
    pub warnings: BTreeMap<String, Warning>,
    /// The changes by steering and the restarts, oldest first.
    pub marks: Vec<Mark>,
    /// The newest steering state. It is `None` unless the run calls the steer hook.
    pub panel: Option<Panel>,
    /// The present stall. It is `None` while the run makes progress.
    pub stall: Option<Stall>,
}

impl Annotations {
    /// Takes in a record if it is an annotation, and gives any other record back.
    pub fn apply(&mut self, record: Message) -> Option<Message> {
        match record {
            Message::Metadata(entry) => {
                if self.metadata.get(&entry.key).is_none_or(|known| entry.rank <= known.rank) {
                    self.metadata.insert(entry.key.clone(), entry);
                }
            }
            Message::Warning(warning) => drop(self.warnings.entry(warning.cause.clone()).or_insert(warning)),
            Message::Stall(stall) => self.stall = Some(stall).filter(|stall| !stall.rows.is_empty()),
            Message::Panel(panel) => self.panel = Some(panel),
            Message::Mark(mark) => self.add_mark(mark),
            // A request for a snapshot matters only to a viewer that follows the run live.
            Message::Snapshot(_) => {}
            other => return Some(other),
        }
        None
    }

    /// Returns the fewest records from which [`Self::apply`] builds these annotations again.
    pub fn into_records(self) -> impl Iterator<Item = Message> {
        (self.metadata.into_values().map(Message::Metadata))
            .chain(self.warnings.into_values().map(Message::Warning))
            .chain(self.marks.into_iter().map(Message::Mark))
            .chain(self.panel.map(Message::Panel))
            .chain(self.stall.map(Message::Stall))
    }

    /// Adds a marker. At the limit, it first drops every second marker of the older half.
    fn add_mark(&mut self, mark: Mark) {
        if self.marks.len() == MARKS {
            let mut kept = (0..).map(|index| index % 2 == 0 || index >= MARKS / 2);
            self.marks.retain(|_| kept.next() == Some(true));
        }
        self.marks.push(mark);
    }
}
