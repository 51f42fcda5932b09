//! The parts that the pages of a run, of a comparison and of a model share.
//!
//! A page is one file that loads nothing. All text passes through `maud`, which escapes it. `page.js` only adds
//! sorting, searching and linked selection, so the page is complete without scripts.

mod size;
mod svg;
mod tables;
mod text;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rankscope_config::options::Options;
use rankscope_config::view::{Theme, View};
use rankscope_dashboard::page_colours;

pub(crate) use self::size::{bytes_of, coarseness_note, finest_within, picture_budget};
pub(crate) use self::svg::figure;
pub(crate) use self::tables::{MAX_ROWS, tables};
pub(crate) use self::text::{line, slot_ranges};

/// Returns the view for a page. Its theme is light, which prints well, unless the user has chosen one.
pub fn page_view(options: &Options) -> View {
    let theme = if options.explicit.contains_key("theme") { options.view.theme } else { Theme::Light };
    View { theme, ..options.view.clone() }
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
