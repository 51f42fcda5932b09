//! The dashboard's colours, colour maps, fonts and text styles, in a dark and a light theme.
//!
//! A *task* is a named, timed part of the program.

use std::sync::{Arc, LazyLock};

use egui::{Color32, Context, FontData, FontDefinitions, FontFamily, FontId, Rect, Stroke, TextStyle, Ui};
use rankscope_config::view::Theme;

use crate::page_areas;

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

/// The colours of one theme.
pub(crate) struct Palette {
    /// The space between the panels.
    pub(crate) background: Color32,
    /// The background of a pane.
    pub(crate) panel: Color32,
    /// A box that stands out from its pane, such as a node or a menu.
    pub(crate) raised: Color32,
    /// Buttons, grid lines and unused hardware.
    pub(crate) control: Color32,
    /// A matrix cell without traffic, and the space around patches.
    pub(crate) empty: Color32,
    pub(crate) line: Color32,
    pub(crate) text: Color32,
    pub(crate) muted: Color32,
    pub(crate) good: Color32,
    pub(crate) warning: Color32,
    pub(crate) selection: Color32,
    /// Compute time outside the tasks that have a colour of their own.
    pub(crate) other_compute: Color32,
    pub(crate) mpi: Color32,
    /// The colour map for traffic. Its low end differs from `empty`, so that little traffic does not look
    /// like none, and its high end has the most contrast with it.
    pub(crate) traffic: &'static Ramp,
}

static DARK: Palette = Palette {
    background: rgb(0x14161b),
    panel: rgb(0x1d2028),
    raised: rgb(0x252933),
    control: rgb(0x2c313d),
    empty: rgb(0x0e0f13),
    line: rgb(0x3e4452),
    text: rgb(0xe4e7ed),
    muted: rgb(0x98a0ae),
    good: rgb(0x5cd68a),
    warning: rgb(0xf4b43c),
    selection: rgb(0xff79c6),
    other_compute: rgb(0x406896),
    mpi: rgb(0x6c7385),
    traffic: &BRIGHTENING,
};

static LIGHT: Palette = Palette {
    background: rgb(0xe6e8ed),
    panel: rgb(0xffffff),
    raised: rgb(0xf2f4f7),
    control: rgb(0xdde1e8),
    empty: rgb(0xf0f2f6),
    line: rgb(0xbac1cd),
    text: rgb(0x1b1f27),
    muted: rgb(0x566070),
    good: rgb(0x18864a),
    warning: rgb(0xb86200),
    selection: rgb(0xe6288c),
    other_compute: rgb(0xa6c4e6),
    mpi: rgb(0xb0b6c3),
    traffic: &DARKENING,
};

/// The colours of the costliest tasks.
pub(crate) const TASKS: [Color32; 5] =
    [rgb(0x4c9be8), rgb(0x58c4a6), rgb(0xe2aa58), rgb(0xa088e8), rgb(0xde786a)];
/// The colours of the costliest MPI functions.
pub(crate) const FUNCTIONS: [Color32; 4] = [rgb(0xb48ead), rgb(0xc4baa0), rgb(0x8ca8a0), rgb(0x9e7068)];

/// A colour map, sampled in even steps.
pub(crate) type Ramp = LazyLock<Vec<Color32>>;
/// The colour map of the chosen metric.
pub(crate) static METRIC: Ramp = LazyLock::new(|| ramp(colorous::VIRIDIS, 0.0, 1.0));
/// The colour map of differences: blue for less, and red for more.
pub(crate) static CHANGE: Ramp = LazyLock::new(|| ramp(colorous::RED_BLUE, 0.95, 0.05));
static BRIGHTENING: Ramp = LazyLock::new(|| ramp(colorous::INFERNO, 0.2, 1.0));
static DARKENING: Ramp = LazyLock::new(|| ramp(colorous::INFERNO, 0.88, 0.08));

/// Samples `map` between the fractions `from` and `to`.
fn ramp(map: colorous::Gradient, from: f64, to: f64) -> Vec<Color32> {
    let colours = (0..=1000).map(|step| map.eval_continuous(from + (to - from) * f64::from(step) / 1000.0));
    colours.map(|colour| Color32::from_rgb(colour.r, colour.g, colour.b)).collect()
}

impl Palette {
    pub(crate) fn for_theme(theme: Theme) -> &'static Self {
        if theme == Theme::Dark { &DARK } else { &LIGHT }
    }

    /// The thin line of borders and axes.
    pub(crate) fn hairline(&self) -> Stroke {
        Stroke::new(1.0, self.line)
    }

    pub(crate) fn colour(&self, colour: TextColour) -> Color32 {
        match colour {
            TextColour::Text => self.text,
            TextColour::Muted => self.muted,
            TextColour::Fixed(colour) => colour,
        }
    }
}

/// The colour of a text: the theme's normal or muted one, or a given one.
#[derive(Clone, Copy)]
pub(crate) enum TextColour {
    Text,
    Muted,
    Fixed(Color32),
}

/// The size in points, the weight and the colour of a text.
#[derive(Clone, Copy)]
pub(crate) struct LabelStyle {
    pub(crate) size: f32,
    pub(crate) bold: bool,
    pub(crate) colour: TextColour,
}

/// The style of titles.
pub(crate) const TITLE: LabelStyle = LabelStyle { size: 14.0, bold: true, colour: TextColour::Text };
/// The style of values and ordinary text.
pub(crate) const BODY: LabelStyle = LabelStyle { size: 11.5, bold: false, colour: TextColour::Text };
/// The style of captions, axis labels and remarks.
pub(crate) const NOTE: LabelStyle = LabelStyle { size: 10.5, bold: false, colour: TextColour::Muted };

impl LabelStyle {
    pub(crate) fn coloured(self, colour: Color32) -> Self {
        Self { colour: TextColour::Fixed(colour), ..self }
    }

    /// Makes the text dark or light, whichever reads better on `fill`.
    pub(crate) fn readable_on(self, fill: Color32) -> Self {
        self.coloured(if fill.intensity() > 0.53 { DARK.empty } else { Color32::WHITE })
    }

    pub(crate) fn sized(self, size: f32) -> Self {
        // egui rasterises the font anew for each size, so round to half points. A zoom would otherwise ask
        // for ever new sizes.
        Self { size: (size * 2.0).floor() / 2.0, ..self }
    }

    pub(crate) fn font(self) -> FontId {
        FontId::new(self.size, if self.bold { bold() } else { FontFamily::Proportional })
    }
}

fn bold() -> FontFamily {
    FontFamily::Name("bold".into())
}

/// Whether text in this font is bold.
pub fn is_bold(font: &FontId) -> bool {
    font.family == bold()
}

/// The colours that a page shares with its pictures, each with a name.
pub fn page_colours(theme: Theme) -> [(&'static str, Color32); 8] {
    let &Palette { background, panel, raised, line, text, muted, warning, selection, .. } =
        Palette::for_theme(theme);
    [
        ("background", background),
        ("panel", panel),
        ("raised", raised),
        ("line", line),
        ("text", text),
        ("muted", muted),
        ("warning", warning),
        ("selection", selection),
    ]
}

/// The light theme for the dark one, and the dark theme for the light one.
pub(crate) fn opposite(theme: Theme) -> Theme {
    if theme == Theme::Dark { Theme::Light } else { Theme::Dark }
}

/// The theme of egui's own widgets that matches `theme`.
pub fn egui_theme(theme: Theme) -> egui::Theme {
    if theme == Theme::Dark { egui::Theme::Dark } else { egui::Theme::Light }
}

/// The colour behind the panels, with which a window or an image is cleared before it is drawn.
pub fn background(theme: Theme) -> Color32 {
    Palette::for_theme(theme).background
}

/// Switches `ui` to `theme`, and paints the backgrounds of the panels.
pub(crate) fn paint_panels(ui: &mut Ui, theme: Theme, panels: impl IntoIterator<Item = Rect>) {
    ui.ctx().set_theme(egui_theme(theme));
    ui.set_style(ui.ctx().style_of(egui_theme(theme)));
    for panel in panels {
        ui.painter().rect_filled(panel, 4.0, Palette::for_theme(theme).panel);
        page_areas::collect(ui.ctx(), |collected| collected.panels.push(panel));
    }
}

/// Installs the dashboard's fonts and widget styles in `context`. The font is DejaVu, which has the arrows
/// and signs that egui's own font lacks.
pub fn install_style(context: &Context) {
    let mut fonts = FontDefinitions::empty();
    for (name, face) in [("regular", dejavu::sans::regular()), ("bold", dejavu::sans::bold())] {
        fonts.font_data.insert(name.into(), Arc::new(FontData::from_static(face)));
    }
    for (family, face) in
        [(FontFamily::Proportional, "regular"), (FontFamily::Monospace, "regular"), (bold(), "bold")]
    {
        fonts.families.insert(family, vec![face.into()]);
    }
    context.set_fonts(fonts);
    for &theme in Theme::ALL {
        let palette = Palette::for_theme(theme);
        context.style_mut_of(egui_theme(theme), |style| {
            let visuals = &mut style.visuals;
            (visuals.override_text_color, visuals.weak_text_color) =
                (Some(palette.text), Some(palette.muted));
            (visuals.window_fill, visuals.extreme_bg_color) = (palette.raised, palette.empty);
            visuals.text_cursor.blink = false;
            for (widget, fill) in [
                (&mut visuals.widgets.inactive, palette.control),
                (&mut visuals.widgets.hovered, palette.line),
            ] {
                (widget.weak_bg_fill, widget.bg_fill) = (fill, fill);
            }
            style.spacing.button_padding = egui::vec2(9.0, 4.0);
            style.spacing.item_spacing.x = 6.0;
            style.interaction.tooltip_delay = 0.0;
            style.interaction.show_tooltips_only_when_still = false;
            style.interaction.selectable_labels = false;
            // Animation needs extra drawings, whose CPU time would be taken from the simulation.
            style.animation_time = 0.0;
            style.text_styles.extend([TextStyle::Body, TextStyle::Button].map(|text| (text, BODY.font())));
        });
    }
}

/// Creates an egui context with the dashboard's style installed.
pub fn styled_context() -> Context {
    let context = Context::default();
    install_style(&context);
    context
}
