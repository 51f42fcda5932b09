//! The tables of keys and gestures that the help overlay lists. Each entry is the input and its effect.
//!
//! The overlay sets two tables side by side and wraps no text. It fits the smallest layout, 1280 points wide,
//! if no effect has more than about 65 characters. [`PANES`] sets the number of rows, so no other table may
//! be longer.

/// The help's first column, which applies to every page with the Machine, Application and Communication
/// panes.
pub(crate) const PANES: &[(&str, &str)] = &[
    ("Click", "Select ranks; with Ctrl, add them to the selection or remove them"),
    ("Shift + drag", "Select all ranks in a box"),
    ("Drag", "Pan a zoomed pane, or rotate a 3-D view"),
    ("Right drag", "Pan any pane, including a 3-D view"),
    ("Wheel, + −", "Zoom the pane under the pointer"),
    ("0", "Reset the zoom of all panes, and the 3-D rotation"),
    ("/", "Search for ranks, hosts or switches, and select them"),
    ("Esc", "Clear the selection"),
    ("M", "Colour by the next metric; with Shift, by the previous metric"),
    ("R", "Combine ranks by NUMA domain, node, switch or not at all, in turn"),
    ("A", "Show the next view in the Application pane"),
    ("X Y Z", "Cut a 3-D view across this axis; press again to remove the cut"),
    ("[ ]", "Move the cut along its axis"),
];

/// The help's second column in the dashboard of one run.
pub(crate) const SINGLE_RUN: &[(&str, &str)] = &[
    ("Drag in Steps", "Choose a range of steps, or move the chosen range"),
    ("← →", "Show earlier or later steps"),
    ("Home, End", "Show the first or the last steps"),
    ("Space", "Start or stop playing through the recorded steps"),
    ("F, W", "Follow the newest steps of a running job, or show the whole run"),
    ("L", "Switch between the Steps pane and the timeline of a trace"),
    ("P", "Pause or resume the simulation"),
    ("N", "Run the simulation for one step, then pause it"),
    ("S", "Save this view as a PNG"),
    ("C", "Print the command-line flags that reproduce this view"),
    ("T", "Switch between the light and the dark theme"),
    ("?", "Show or hide this help"),
    ("Q", "Close the window; the simulation keeps running"),
];

/// The help's second column in a comparison of runs.
pub(crate) const COMPARISON: &[(&str, &str)] = &[
    ("V", "Switch between the pages All runs and Difference"),
    ("← →", "Choose the next quicker or the next slower run"),
    ("Click a run", "Compare that run with the base run"),
    ("Click an axis name", "Show or hide the axes of the times that it contains"),
    ("Click a change", "Colour the Difference page by that task or MPI function"),
    ("S", "Save this view as a PNG"),
    ("T", "Switch between the light and the dark theme"),
    ("?", "Show or hide this help"),
    ("Q", "Close the window"),
];
