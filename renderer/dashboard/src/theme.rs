//! Colours and type.

use std::sync::{Arc, LazyLock};

use egui::{Color32, Context, FontData, FontDefinitions, FontFamily, FontId, Rect, Stroke, TextStyle, Ui};
use rankscope_config::view::Theme;

const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

pub(crate) struct Palette {
    pub(crate) background: Color32,
    pub(crate) panel: Color32,
    pub(crate) raised: Color32,
    pub(crate) control: Color32,
    /// No traffic, and the space round patches.
    pub(crate) void: Color32,
    pub(crate) line: Color32,
    pub(crate) text: Color32,
    pub(crate) muted: Color32,
    pub(crate) good: Color32,
    pub(crate) warning: Color32,
    pub(crate) selection: Color32,
    pub(crate) other_compute: Color32,
    pub(crate) mpi: Color32,
    /// The least traffic does not look like none, and the most stands out furthest from it.
    pub(crate) traffic: &'static Ramp,
}

static DARK: Palette = Palette {
    background: rgb(0x14161b),
    panel: rgb(0x1d2028),
    raised: rgb(0x252933),
    control: rgb(0x2c313d),
    void: rgb(0x0e0f13),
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
    void: rgb(0xf0f2f6),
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

pub(crate) const TASKS: [Color32; 5] =
    [rgb(0x4c9be8), rgb(0x58c4a6), rgb(0xe2aa58), rgb(0xa088e8), rgb(0xde786a)];
pub(crate) const FUNCTIONS: [Color32; 4] = [rgb(0xb48ead), rgb(0xc4baa0), rgb(0x8ca8a0), rgb(0x9e7068)];

/// A colour map, in even steps.
pub(crate) type Ramp = LazyLock<Vec<Color32>>;
pub(crate) static METRIC: Ramp = LazyLock::new(|| ramp(colorous::VIRIDIS, 0.0, 1.0));
/// Blue for less, and red for more.
pub(crate) static CHANGE: Ramp = LazyLock::new(|| ramp(colorous::RED_BLUE, 0.95, 0.05));
static BRIGHTENING: Ramp = LazyLock::new(|| ramp(colorous::INFERNO, 0.2, 1.0));
static DARKENING: Ramp = LazyLock::new(|| ramp(colorous::INFERNO, 0.88, 0.08));

fn ramp(map: colorous::Gradient, from: f64, to: f64) -> Vec<Color32> {
    let colours = (0..=1000).map(|step| map.eval_continuous(from + (to - from) * f64::from(step) / 1000.0));
    colours.map(|colour| Color32::from_rgb(colour.r, colour.g, colour.b)).collect()
}

impl Palette {
    pub(crate) fn of(theme: Theme) -> &'static Self {
        if theme == Theme::Dark { &DARK } else { &LIGHT }
    }

    pub(crate) fn hairline(&self) -> Stroke {
        Stroke::new(1.0, self.line)
    }

    pub(crate) fn colour(&self, ink: Ink) -> Color32 {
        match ink {
            Ink::Text => self.text,
            Ink::Muted => self.muted,
            Ink::Fixed(colour) => colour,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Ink {
    Text,
    Muted,
    Fixed(Color32),
}

#[derive(Clone, Copy)]
pub(crate) struct Type {
    pub(crate) size: f32,
    pub(crate) bold: bool,
    pub(crate) ink: Ink,
}

pub(crate) const TITLE: Type = Type { size: 14.0, bold: true, ink: Ink::Text };
pub(crate) const BODY: Type = Type { size: 11.5, bold: false, ink: Ink::Text };
pub(crate) const NOTE: Type = Type { size: 10.5, bold: false, ink: Ink::Muted };

impl Type {
    pub(crate) fn coloured(self, colour: Color32) -> Self {
        Self { ink: Ink::Fixed(colour), ..self }
    }

    /// Dark or light, whichever reads better on `fill`.
    pub(crate) fn on(self, fill: Color32) -> Self {
        self.coloured(if fill.intensity() > 0.53 { DARK.void } else { Color32::WHITE })
    }

    pub(crate) fn sized(self, size: f32) -> Self {
        // Each size is rasterised anew, so a zoom must not ask for ever new ones.
        Self { size: (size * 2.0).floor() / 2.0, ..self }
    }

    pub(crate) fn font(self) -> FontId {
        FontId::new(self.size, if self.bold { bold() } else { FontFamily::Proportional })
    }
}

fn bold() -> FontFamily {
    FontFamily::Name("bold".into())
}

pub fn of_widgets(theme: Theme) -> egui::Theme {
    if theme == Theme::Dark { egui::Theme::Dark } else { egui::Theme::Light }
}

/// The colour behind the panels, with which a window or an image is cleared before it is drawn.
pub fn background(theme: Theme) -> Color32 {
    Palette::of(theme).background
}

/// Takes on a theme, and paints the empty panels.
pub(crate) fn backdrop(ui: &mut Ui, theme: Theme, panels: impl IntoIterator<Item = Rect>) {
    ui.ctx().set_theme(of_widgets(theme));
    ui.set_style(ui.ctx().style_of(of_widgets(theme)));
    for panel in panels {
        ui.painter().rect_filled(panel, 4.0, Palette::of(theme).panel);
    }
}

/// Gives a context our style. DejaVu has the arrows and signs that egui's own font lacks.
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
        let palette = Palette::of(theme);
        context.style_mut_of(of_widgets(theme), |style| {
            let visuals = &mut style.visuals;
            (visuals.override_text_color, visuals.weak_text_color) =
                (Some(palette.text), Some(palette.muted));
            (visuals.window_fill, visuals.extreme_bg_color) = (palette.raised, palette.void);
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
            // Animation costs frames, which a software renderer takes from the simulation.
            style.animation_time = 0.0;
            style.text_styles.extend([TextStyle::Body, TextStyle::Button].map(|text| (text, BODY.font())));
        });
    }
}

pub fn context() -> Context {
    let context = Context::default();
    install_style(&context);
    context
}
