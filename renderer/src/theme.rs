//! Colours and type.

use std::sync::Arc;

use egui::{Color32, Context, FontData, FontDefinitions, FontFamily, FontId, Stroke, TextStyle, Visuals};

pub const BACKGROUND: Color32 = Color32::from_rgb(20, 22, 27);
pub const PANEL: Color32 = Color32::from_rgb(29, 32, 40);
pub const RAISED: Color32 = Color32::from_rgb(37, 41, 51);
pub const CONTROL: Color32 = Color32::from_rgb(44, 49, 61);
/// No traffic, and the space round patches.
pub const VOID: Color32 = Color32::from_rgb(14, 15, 19);
pub const LINE: Color32 = Color32::from_rgb(62, 68, 82);
pub const TEXT: Color32 = Color32::from_rgb(228, 231, 237);
pub const MUTED: Color32 = Color32::from_rgb(152, 160, 174);
pub const GOOD: Color32 = Color32::from_rgb(92, 214, 138);
pub const WARNING: Color32 = Color32::from_rgb(244, 180, 60);
pub const SELECTION: Color32 = Color32::from_rgb(255, 121, 198);

pub const TASKS: [Color32; 5] = [
    Color32::from_rgb(76, 155, 232),
    Color32::from_rgb(88, 196, 166),
    Color32::from_rgb(226, 170, 88),
    Color32::from_rgb(160, 136, 232),
    Color32::from_rgb(222, 120, 106),
];
pub const OTHER_COMPUTE: Color32 = Color32::from_rgb(64, 104, 150);
pub const MPI: Color32 = Color32::from_rgb(108, 115, 133);
pub const FUNCTIONS: [Color32; 4] = [
    Color32::from_rgb(180, 142, 173),
    Color32::from_rgb(196, 186, 160),
    Color32::from_rgb(140, 168, 160),
    Color32::from_rgb(158, 112, 104),
];

pub const HAIRLINE: Stroke = Stroke { width: 1.0, color: LINE };
pub const MARK: Stroke = Stroke { width: 2.25, color: SELECTION };

/// Drawn under the mark, so that it shows on bright cells too.
pub const MARK_SHADOW: Stroke = Stroke { width: 4.25, color: VOID };

#[derive(Clone, Copy)]
pub struct Type {
    pub size: f32,
    pub bold: bool,
    pub colour: Color32,
}

pub const TITLE: Type = Type { size: 14.0, bold: true, colour: TEXT };
pub const BODY: Type = Type { size: 11.5, bold: false, colour: TEXT };
pub const NOTE: Type = Type { size: 10.5, bold: false, colour: MUTED };

impl Type {
    pub fn coloured(self, colour: Color32) -> Self {
        Self { colour, ..self }
    }

    pub fn sized(self, size: f32) -> Self {
        Self { size, ..self }
    }

    pub fn font(self) -> FontId {
        FontId::new(self.size, if self.bold { bold() } else { FontFamily::Proportional })
    }
}

fn bold() -> FontFamily {
    FontFamily::Name("bold".into())
}

/// Dark or light, whichever reads better on `fill`.
pub fn ink_on(fill: Color32) -> Color32 {
    if fill.intensity() > 0.53 { VOID } else { Color32::WHITE }
}

/// An egui context in our style. DejaVu has the arrows and signs that egui's own font lacks.
pub fn context() -> Context {
    let mut fonts = FontDefinitions::empty();
    for (name, face) in [("regular", dejavu::sans::regular()), ("bold", dejavu::sans::bold())] {
        fonts.font_data.insert(name.into(), Arc::new(FontData::from_static(face)));
    }
    for (family, face) in
        [(FontFamily::Proportional, "regular"), (FontFamily::Monospace, "regular"), (bold(), "bold")]
    {
        fonts.families.insert(family, vec![face.into()]);
    }
    let context = Context::default();
    context.set_fonts(fonts);
    context.set_theme(egui::Theme::Dark);
    context.all_styles_mut(|style| {
        style.visuals = Visuals { override_text_color: Some(TEXT), window_fill: RAISED, ..Visuals::dark() };
        style.visuals.widgets.inactive.weak_bg_fill = CONTROL;
        style.visuals.widgets.hovered.weak_bg_fill = LINE;
        style.spacing.button_padding = egui::vec2(9.0, 4.0);
        style.interaction.tooltip_delay = 0.0;
        style.interaction.show_tooltips_only_when_still = false;
        // Animation costs frames, which a software renderer takes from the simulation.
        style.animation_time = 0.0;
        style.text_styles.extend([TextStyle::Body, TextStyle::Button].map(|text| (text, BODY.font())));
    });
    context
}
