//! Formats probabilities as percentages.

/// `fraction` in percentage points, without a unit. Only exact values are printed as 0 or 100.
pub fn format_points(fraction: f64) -> String {
    // Absorbs the rounding error of summed probabilities.
    const EPSILON: f64 = 1e-9;
    let points = 100.0 * fraction;
    let distance_to_bound = points.abs().min((100.0 - points).abs());
    match distance_to_bound {
        ..EPSILON => format!("{:.0}", points.abs()),
        ..0.1 if points < 50.0 => "<0.1".into(),
        ..0.1 => ">99.9".into(),
        ..0.95 => format!("{points:.1}"),
        _ => format!("{points:.0}"),
    }
}

/// As in "37%", "0.4%" or ">99.9%"; at most 6 characters.
pub fn format_percent(fraction: f64) -> String {
    format_points(fraction) + "%"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_exact_bounds_format_as_0_or_100() {
        let fractions = [0.0, 1e-5, 0.004, 0.012, 0.5, 0.998, 0.99999, 1.0 - 1e-15];
        assert_eq!(
            fractions.map(format_percent),
            [
                "0%", "<0.1%", "0.4%", "1%", "50%", "99.8%", ">99.9%", "100%"
            ]
        );
    }
}
