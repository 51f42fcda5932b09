//! The tables of keys and gestures that the help overlay lists. Each entry is the input and its effect.

/// The help's first column, which applies to every page with the three domain panes.
pub(crate) const PANES: &[(&str, &str)] = &[
    ("Click", "Select; with Ctrl, add or remove"),
    ("Shift + drag", "Select a box"),
    ("Drag", "Pan, or orbit in 3-D"),
    ("Right drag", "Pan"),
    ("Wheel, + −", "Zoom the pane under the pointer"),
    ("0", "Zoom out everywhere"),
    ("/", "Find ranks, hosts or switches"),
    ("Esc", "Select nothing"),
    ("M", "Next metric; with Shift, the previous"),
    ("R", "Roll up further"),
    ("A", "Next view of the application"),
    ("X Y Z", "Cut 3-D patches; again, see through"),
    ("[ ]", "Move the cut"),
];

/// The help's second column in the dashboard of one run.
pub(crate) const SINGLE_RUN: &[(&str, &str)] = &[
    ("Drag in Steps", "Choose steps, or scrub the chosen"),
    ("← →", "Earlier or later steps"),
    ("Home, End", "The first or the last steps"),
    ("Space", "Play"),
    ("F", "Follow the live run"),
    ("W", "The whole run"),
    ("P", "Pause or resume the simulation"),
    ("N", "Let it take one step"),
    ("S", "Save this view as a PNG"),
    ("C", "Print this view as flags"),
    ("T", "Light or dark"),
    ("?", "This help"),
    ("Q", "Close the window; the run goes on"),
];

/// The help's second column in a comparison of runs.
pub(crate) const COMPARISON: &[(&str, &str)] = &[
    ("V", "All runs, or a difference from the base"),
    ("← →", "A quicker or a slower run"),
    ("Click a run", "Compare it with the base"),
    ("Click an axis", "Unfold it, or fold it"),
    ("Click a change", "Colour the difference by it"),
    ("S", "Save this view as a PNG"),
    ("T", "Light or dark"),
    ("?", "This help"),
    ("Q", "Close the window"),
];
