//! The parts that the page of a run and the page of a comparison share.
//!
//! A page is one file that loads nothing. All text passes through `maud`, which escapes it. `page.js` only adds
//! sorting, searching and linked selection, so the page is complete without scripts.

mod svg;
mod tables;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rankscope_config::options::Options;
use rankscope_config::view::{Theme, View};
use rankscope_dashboard::page_colours;
use rankscope_model::text::{printable, ranges};

pub(crate) use self::svg::figure;
pub(crate) use self::tables::{MAX_ROWS, tables};

/// The pictures get this many bytes if the run has at most [`SMALL_RANKS`] ranks, and the second figure otherwise.
const PICTURE_BYTES: [usize; 2] = [1_200_000, 7_000_000];
const SMALL_RANKS: u32 = 256;
/// The factors on the least size of a cell that are tried, until a picture fits.
const COARSENESS: [f32; 5] = [1.0, 2.0, 4.0, 8.0, 16.0];
/// A line of text is cut after this many characters. Only a command line is likely to have more.
const MAX_LINE_CHARS: usize = 4000;

/// Returns the view for a page. Its theme is light, which prints well, unless the user has chosen one.
pub fn page_view(options: &Options) -> View {
    let theme = if options.explicit.contains_key("theme") { options.view.theme } else { Theme::Light };
    View { theme, ..options.view.clone() }
}

/// Returns the bytes that all pictures of a page may take.
pub(crate) fn picture_budget(ranks: u32) -> usize {
    PICTURE_BYTES[usize::from(ranks > SMALL_RANKS)]
}

pub(crate) fn bytes_of(figures: &[Markup]) -> usize {
    figures.iter().map(|figure| figure.0.len()).sum()
}

/// Returns the finest figures that take at most `bytes`, and the coarseness with which `draw` has made them.
pub(crate) fn finest_within(bytes: usize, mut draw: impl FnMut(f32) -> Vec<Markup>) -> (Vec<Markup>, f32) {
    let mut finest = Default::default();
    for coarseness in COARSENESS {
        finest = (draw(coarseness), coarseness);
        if bytes_of(&finest.0) <= bytes {
            break;
        }
    }
    finest
}

/// Returns a user's text as one line, with its control characters spelled out.
pub(crate) fn line(text: &str) -> String {
    match text.char_indices().nth(MAX_LINE_CHARS) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// Formats a set of ranks for `page.js`, by their slots in the dashboard. Returns `None` for an empty set.
pub(crate) fn slot_ranges(slots: impl IntoIterator<Item = u32>) -> Option<String> {
    let mut slots = Vec::from_iter(slots);
    slots.sort_unstable();
    slots.dedup();
    (!slots.is_empty()).then(|| ranges(&slots))
}

/// Returns a list of lines under a heading, or nothing if there are none.
pub(crate) fn remarks(heading: &str, lines: &[String]) -> Markup {
    html! {
        @if !lines.is_empty() {
            section.card {
                h2 { (heading) }
                ul.remarks { @for text in lines { li { (line(text)) } } }
            }
        }
    }
}

/// Returns the whole file.
pub(crate) fn document(title: &str, theme: Theme, main: Markup) -> String {
    let colours =
        page_colours(theme).map(|(name, colour)| format!("--{name}:{};", svg::hex(colour))).concat();
    let policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (line(title)) " · rankscope" }
                style { ":root{color-scheme:" (theme) ";" (colours) "}" (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { strong { "rankscope" } " " span { (line(title)) } }
                main { (svg::hatching()) (main) }
                footer { "Written by rankscope " (env!("CARGO_PKG_VERSION")) "." }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string()
}
