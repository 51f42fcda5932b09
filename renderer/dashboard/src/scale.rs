//! Scales, which map the values of a metric to colours and to places on an axis, and choose round values to
//! label.

use egui::Color32;
use rankscope_model::text::{self, Unit};

use crate::theme::{self, Palette};

/// A log scale spans at least this ratio, so that nearly equal traffic gets nearly equal colours.
const MIN_RATIO: f64 = 64.0;

/// A range of values from `low` to `high`, which is linear, diverging or logarithmic.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scale {
    pub(crate) low: f64,
    pub(crate) high: f64,
    /// The distance between labelled values. It is `None` on a log scale.
    step: Option<f64>,
    /// The unit in which the range is best written, such as milliseconds.
    pub(crate) unit: Unit,
    /// The unit of the values themselves, such as `ns` or `bytes`.
    base_unit: String,
    /// Whether the scale was made from no usable values, so that its range is arbitrary.
    is_blank: bool,
    /// Whether the scale is for differences, with zero in its middle.
    is_diverging: bool,
}

/// The smallest interval of 1, 2 or 5 times a power of ten that divides `span` into at most `parts`.
pub(crate) fn round_step(span: f64, parts: f64) -> f64 {
    let least = span / parts;
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= least).unwrap_or(10.0 * power)
}

impl Scale {
    /// A linear scale that contains zero and all finite `values`, and ends on round numbers.
    pub(crate) fn linear(values: impl IntoIterator<Item = f64>, base_unit: &str) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) =
            finite.fold((0.0_f64, 0.0_f64), |(low, high), value| (low.min(value), high.max(value)));
        let is_blank = high - low <= f64::MIN_POSITIVE;
        let high = if is_blank { 1.0 } else { high };
        let unit = Unit::for_value(base_unit, high.max(-low));
        let step = round_step((high - low) / unit.size, 6.0) * unit.size;
        let (low, high) = ((low / step).floor() * step, (high / step).ceil() * step);
        Self { low, high, step: Some(step), unit, base_unit: base_unit.into(), is_blank, is_diverging: false }
    }

    /// A scale for differences from `-extreme` to `extreme`.
    pub(crate) fn diverging(extreme: f64, base_unit: &str) -> Self {
        let extreme = Some(extreme.abs()).filter(|extreme| extreme.is_normal()).unwrap_or(1.0);
        Self { is_diverging: true, ..Self::linear([-extreme, extreme], base_unit) }
    }

    /// A log scale that contains the positive `values`. It ends on powers of two for bytes, and on powers of
    /// ten otherwise.
    pub(crate) fn log(values: impl IntoIterator<Item = f64>, base_unit: &str) -> Self {
        let base: f64 = if base_unit == "bytes" { 2.0 } else { 10.0 };
        let positive = values.into_iter().filter(|&value| value > 0.0).map(|value| (value, value));
        let range = positive.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let ((least, most), is_blank) = (range.unwrap_or((1.0, 1.0)), range.is_none());
        let power = |value: f64| if base == 2.0 { value.log2() } else { value.log10() };
        // Keep the greatest value below the top of the scale, where the colour map is too pale.
        let (low, high) = (power(least).floor(), power(most * 2.0).ceil());
        // An even span puts the middle label on a whole power as well.
        let span = ((high - low).max(power(MIN_RATIO)) / 2.0).ceil() * 2.0;
        let low = (high - span).max(low.min(0.0));
        let (low, high) = (base.powf(low), base.powf(low + span));
        Self {
            low,
            high,
            step: None,
            unit: Unit::for_value(base_unit, high),
            base_unit: base_unit.into(),
            is_blank,
            is_diverging: false,
        }
    }

    /// Returns the `earlier` scale if it contains `self` and its top is less than three times as high, and
    /// otherwise `self`. That keeps the colours of a live view steady.
    pub(crate) fn or_keep(self, earlier: Option<&Self>) -> Self {
        match earlier {
            Some(old)
                if old.base_unit == self.base_unit
                    && old.low <= self.low
                    && self.high <= old.high
                    && old.high < 3.0 * self.high =>
            {
                old.clone()
            }
            _ => self,
        }
    }

    /// The smallest scale of this kind that contains both scales.
    pub(crate) fn union(&self, other: &Self) -> Self {
        let ends = [self.low, self.high, other.low, other.high];
        match self.step {
            _ if self.is_blank => other.clone(),
            _ if other.is_blank => self.clone(),
            _ if self.contains(other.low) && self.contains(other.high) => self.clone(),
            _ if other.contains(self.low) && other.contains(self.high) => other.clone(),
            Some(_) => Self::linear(ends, &self.base_unit),
            None => Self::log([self.low.min(other.low), self.high.max(other.high) / 2.0], &self.base_unit),
        }
    }

    pub(crate) fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Where `value` lies on the scale, clamped to 0 to 1. NaN gives 0.
    pub(crate) fn fraction(&self, value: f64) -> f32 {
        let along = match self.step {
            Some(_) => (value - self.low) / (self.high - self.low),
            None => (value.max(self.low) / self.low).ln() / (self.high / self.low).ln(),
        };
        if along.is_nan() { 0.0 } else { along.clamp(0.0, 1.0) as f32 }
    }

    /// The colour at a fraction of the scale, from 0 to 1.
    pub(crate) fn colour_at(&self, fraction: f32, palette: &Palette) -> Color32 {
        let ramp = match self.step {
            Some(_) if self.is_diverging => &theme::CHANGE,
            Some(_) => &theme::METRIC,
            None => palette.traffic,
        };
        ramp[(fraction * (ramp.len() - 1) as f32 + 0.5) as usize]
    }

    /// Formats a value with the unit that suits it. NaN gives `no data`.
    pub(crate) fn format(&self, value: f64) -> String {
        let show = if self.is_diverging { text::signed } else { text::quantity };
        if value.is_nan() { "no data".into() } else { show(value, &self.base_unit) }
    }

    /// The values to label, each with its number as text and its unit's name.
    pub(crate) fn marks(&self) -> Vec<(f64, String, String)> {
        let mark = |value: f64, unit: Unit| (value, trimmed_number(value / unit.size), unit.name);
        match self.step {
            Some(step) => (0..=((self.high - self.low) / step).round().min(12.0) as u32)
                .map(|index| mark(((self.low / step).round() + f64::from(index)) * step, self.unit.clone()))
                .collect(),
            None => [self.low, (self.low * self.high).sqrt(), self.high]
                .map(|value| mark(value, Unit::for_value(&self.base_unit, value)))
                .into(),
        }
    }
}

/// Formats a number without trailing zeros.
pub(crate) fn trimmed_number(value: f64) -> String {
    let digits = text::number(value);
    if digits.contains('.') && !digits.contains('e') {
        return digits.trim_end_matches('0').trim_end_matches('.').into();
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: &Scale) -> Vec<String> {
        scale.marks().into_iter().map(|(_, number, unit)| format!("{number}{unit}")).collect()
    }

    #[test]
    fn a_linear_scale_starts_at_zero_and_ends_on_a_round_number() {
        let scale = Scale::linear([26.1e6, 26.3e6], "ns");
        assert_eq!(labels(&scale), ["0ms", "5ms", "10ms", "15ms", "20ms", "25ms", "30ms"]);
        assert_eq!(
            labels(&Scale::linear([-0.3, 0.25], "")),
            ["-0.3", "-0.2", "-0.1", "0", "0.1", "0.2", "0.3"]
        );
        assert_eq!(Scale::linear([], "").fraction(0.0), 0.0);
    }

    #[test]
    fn a_log_scale_is_wide_even_for_even_traffic() {
        assert_eq!(labels(&Scale::log([0.0, 60_000.0, 61_000.0], "bytes")), ["2KiB", "16KiB", "128KiB"]);
        assert_eq!(labels(&Scale::log([8.0], "bytes")), ["1B", "8B", "64B"]);
        assert_eq!(labels(&Scale::log([1.3e6, 2e9], "ns")), ["1ms", "100ms", "10s"]);
    }

    #[test]
    fn the_union_with_a_blank_scale_changes_nothing() {
        let (small, blank) = (Scale::linear([3e-6], ""), Scale::linear([f64::NAN], ""));
        assert_eq!([small.union(&blank), blank.union(&small)], [small.clone(), small]);
    }

    #[test]
    fn a_scale_is_kept_through_small_changes() {
        let old = Scale::linear([30.0], "");
        assert_eq!(Scale::linear([17.0], "").or_keep(Some(&old)).high, 30.0);
        assert_eq!(Scale::linear([31.0], "").or_keep(Some(&old)).high, 40.0);
        assert_eq!(Scale::linear([4.0], "").or_keep(Some(&old)).high, 4.0);
    }
}
