//! The records besides batches that a long run repeats. A digest keeps of them what a run would.

use crate::message::Message;
use crate::run::Run;

#[derive(Default)]
pub struct Notes(Run);

impl Notes {
    /// False for a record that does not pile up, and so is copied.
    pub fn hold(&mut self, message: Message) -> bool {
        use Message::{Mark, Metadata, Panel, Snapshot, Stall, Warning};
        let piles_up =
            matches!(message, Metadata(_) | Warning(_) | Mark(_) | Panel(_) | Snapshot(_) | Stall(_));
        if piles_up {
            self.0.apply(message);
        }
        piles_up
    }

    pub fn finish(self) -> impl Iterator<Item = Message> {
        let Run { metadata, warnings, marks, panel, stall, .. } = self.0;
        (metadata.into_values().map(Message::Metadata))
            .chain(warnings.into_values().map(Message::Warning))
            .chain(marks.into_iter().map(Message::Mark))
            .chain(panel.map(Message::Panel))
            .chain(stall.map(Message::Stall))
    }
}
