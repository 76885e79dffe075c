//! Reads the quantity that begins a reply, and converts it to a feature's unit.

use super::context::FeatureDomain;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Dimension {
    Mass,
    Volume,
    Amount,
    Activity,
    Length,
    Time,
    Celsius,
    Fahrenheit,
}

/// A unit's dimension and its size in that dimension's base unit.
type SimpleUnit = (Dimension, f64);

const PREFIXES: [(&[&str], f64); 8] = [
    (&[""], 1.0),
    (&["k", "kilo"], 1e3),
    (&["d", "deci"], 1e-1),
    (&["c", "centi"], 1e-2),
    (&["m", "milli"], 1e-3),
    (&["u", "µ", "μ", "mc", "micro"], 1e-6),
    (&["n", "nano"], 1e-9),
    (&["p", "pico"], 1e-12),
];

const METRIC_UNITS: [(&[&str], Dimension); 6] = [
    (&["g", "gram", "grams"], Dimension::Mass),
    (
        &["l", "litre", "litres", "liter", "liters"],
        Dimension::Volume,
    ),
    (&["mol", "mole", "moles"], Dimension::Amount),
    (&["u", "iu"], Dimension::Activity),
    (
        &["m", "metre", "metres", "meter", "meters"],
        Dimension::Length,
    ),
    (&["s", "second", "seconds"], Dimension::Time),
];

const OTHER_UNITS: [(&[&str], SimpleUnit); 10] = [
    (&["lb", "lbs", "pounds"], (Dimension::Mass, 453.592)),
    (&["inch", "inches"], (Dimension::Length, 0.0254)),
    (&["min", "minute", "minutes"], (Dimension::Time, 60.0)),
    (&["h", "hour", "hours"], (Dimension::Time, 3600.0)),
    (&["day", "days"], (Dimension::Time, 86_400.0)),
    (&["week", "weeks"], (Dimension::Time, 604_800.0)),
    (&["month", "months"], (Dimension::Time, 2_629_746.0)),
    (&["year", "years"], (Dimension::Time, 31_556_952.0)),
    (&["c", "celsius"], (Dimension::Celsius, 1.0)),
    (&["f", "fahrenheit"], (Dimension::Fahrenheit, 1.0)),
];

/// A number or an interval, and the text after it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity<'a> {
    pub low: f64,
    /// Equals `low` unless the reply gives an interval, as in "70-100".
    pub high: f64,
    suffix: &'a str,
}

impl Quantity<'_> {
    /// `None` if `reply` does not begin with a number.
    pub fn parse_reply(reply: &str) -> Option<Quantity<'_>> {
        let (low, suffix) = split_number(reply)?;
        let upper_end = suffix.strip_prefix(['-', '–']).and_then(split_number);
        let (high, suffix) = upper_end.unwrap_or((low, suffix));
        Some(Quantity {
            low,
            high: high.max(low),
            suffix,
        })
    }

    /// Converts `value`, which is in this quantity's unit, to the unit that `domain` names. `None` if
    /// the units are incompatible, or the result is outside the range.
    pub fn convert_value(&self, value: f64, domain: &FeatureDomain) -> Option<f64> {
        let (low, high) = domain.range?;
        let value = value * self.find_conversion_factor(domain)?;
        // A column may hold a percentage as a fraction, or a large count in thousands.
        let readings = [
            Some(value),
            (self.suffix.starts_with('%') && high <= 1.0).then_some(value / 100.0),
            (value >= 10_000.0).then_some(value / 1000.0),
        ];
        // Rounded to six significant digits, which removes the error of the conversion.
        let round_reading = |reading: f64| format!("{reading:.5e}").parse().ok();
        let mut readings = readings.into_iter().flatten().filter_map(round_reading);
        readings.find(|reading| (low..=high).contains(reading))
    }

    pub fn has_ratio_unit(&self) -> bool {
        split_units(self.suffix)[0].len() > 1
    }

    fn find_conversion_factor(&self, domain: &FeatureDomain) -> Option<f64> {
        let stated = split_units(self.suffix).swap_remove(0);
        let mut declared = split_units(&format!("{} ; {}", domain.description, domain.words));
        declared.retain(|unit| unit.len() == stated.len());
        if declared.is_empty() || stated.is_empty() {
            return Some(1.0);
        }
        let is_compatible =
            |unit: &&Vec<SimpleUnit>| unit.iter().zip(&stated).all(|(a, b)| a.0 == b.0);
        let compute_size = |unit: &[SimpleUnit]| {
            unit[0].1 / unit[1..].iter().map(|(_, size)| size).product::<f64>()
        };
        Some(compute_size(&stated) / compute_size(declared.iter().find(is_compatible)?))
    }
}

/// The number that begins `text`, which may have thousands separators, and the rest of `text`.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim_start_matches([' ', '*', '$']);
    let is_numeric = |(index, character): &(usize, char)| {
        character.is_ascii_digit() || ".,".contains(*character) || (*index, *character) == (0, '-')
    };
    let length = text.char_indices().take_while(is_numeric).count();
    let number = text[..length].trim_end_matches(['.', ',']);
    let value: f64 = number.replace(',', "").parse().ok()?;
    value.is_finite().then_some((value, &text[number.len()..]))
}

/// The runs of adjacent units in `text`, each a numerator and its denominators. Every other word
/// ends a run, so the first run is empty unless `text` begins with a unit.
fn split_units(text: &str) -> Vec<Vec<SimpleUnit>> {
    let text = text.to_lowercase();
    let words = text.split(|character: char| !character.is_alphabetic() && character != ';');
    let units: Vec<_> = words
        .filter(|word| !["", "a", "per", "degrees"].contains(word))
        .map(parse_unit)
        .collect();
    let runs = units.split(Option::is_none);
    runs.map(|run| run.iter().flatten().copied().collect())
        .collect()
}

fn parse_unit(word: &str) -> Option<SimpleUnit> {
    let parse_metric_unit = |(prefixes, size): &(&[&str], f64)| {
        let mut stems = prefixes.iter().filter_map(|&p| word.strip_prefix(p));
        let (_, dimension) =
            stems.find_map(|stem| METRIC_UNITS.iter().find(|unit| unit.0.contains(&stem)))?;
        Some((*dimension, *size))
    };
    let other_unit = OTHER_UNITS.iter().find(|unit| unit.0.contains(&word));
    (other_unit.map(|unit| unit.1)).or_else(|| PREFIXES.iter().find_map(parse_metric_unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_a_reply_to_the_declared_unit_and_checks_the_range() {
        for (reply, description, range, expected) in [
            ("14 ng/L", "ng/L", (0.0, 600.0), Some(14.0)),
            ("0.04 ng/mL", "T, ng/L", (0.0, 600.0), Some(40.0)),
            ("1 milligram per liter", "µg/dL", (0.0, 600.0), Some(100.0)),
            ("126 mg/dL", "mmol/L", (0.0, 600.0), None),
            ("300ms", "seconds", (0.0, 600.0), Some(0.3)),
            ("38°C", "degrees Fahrenheit", (30.0, 110.0), None),
            ("300 mg", "mg in 24 hours", (0.0, 600.0), Some(300.0)),
            ("100 beats per minute.", "1/s", (0.0, 600.0), Some(100.0)),
            ("150,000", "10^9/L", (10.0, 600.0), Some(150.0)),
            ("70%", "", (0.0, 1.0), Some(0.7)),
            ("100%", "%", (0.0, 18.0), None),
            (" -2.5.", "", (-5.0, 3.0), Some(-2.5)),
            ("900", "", (0.0, 600.0), None),
            ("not established", "", (0.0, 600.0), None),
            ("1.2.3", "", (0.0, 600.0), None),
        ] {
            let domain = FeatureDomain {
                description: description.into(),
                range: Some(range),
                ..FeatureDomain::default()
            };
            let actual = Quantity::parse_reply(reply)
                .and_then(|quantity| quantity.convert_value(quantity.low, &domain));
            assert_eq!(actual, expected, "{reply}");
        }
    }

    #[test]
    fn reads_both_ends_of_an_interval() {
        let quantity = Quantity::parse_reply("70-100 mg/dL").unwrap();
        assert_eq!(
            (quantity.low, quantity.high, quantity.suffix),
            (70.0, 100.0, " mg/dL")
        );
    }
}
