//! Selects round numbers as thresholds, for readability.

/// A threshold, and the largest step (1, 5, 10, 50 and so on) of which it is a multiple.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoundThreshold {
    pub value: f64,
    pub step: f64,
}

/// The roundest number in `low..high`. Ties go to the one nearest the midpoint.
pub fn find_roundest_threshold(low: f64, high: f64) -> RoundThreshold {
    let max_exponent = low
        .abs()
        .max(high.abs())
        .log10()
        .ceil()
        .clamp(-290.0, 290.0) as i32;
    let steps = (max_exponent - 15..=max_exponent)
        .rev()
        .flat_map(|e| [(5.0, e), (1.0, e)]);
    let mut thresholds = steps.filter_map(|(digit, exponent)| {
        // Dividing by a power of ten gives 0.3, where multiplying gives 0.30000000000000004.
        let multiply_step = |n: f64| match exponent < 0 {
            true => n * digit / 10f64.powi(-exponent),
            false => n * digit * 10f64.powi(exponent),
        };
        let step = multiply_step(1.0);
        let middle = ((low / 2.0 + high / 2.0) / step).round();
        let nearest_multiples = [middle, middle - 1.0].map(multiply_step);
        let value = nearest_multiples
            .into_iter()
            .find(|v| (low..high).contains(v))?
            + 0.0;
        Some(RoundThreshold { value, step })
    });
    thresholds.next().unwrap_or(RoundThreshold {
        value: low,
        step: 0.0,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn selects_threshold_with_fewest_significant_digits() {
        for (low, high, expected) in [
            (96.0, 113.0, 100.0),
            (126.0, 127.0, 126.0),
            (121.0, 128.0, 125.0),
            (0.27, 0.34, 0.3),
            (-3.0, 8.0, 0.0),
            (-27.0, -21.0, -25.0),
        ] {
            assert_eq!(find_roundest_threshold(low, high).value, expected);
        }
    }

    proptest! {
        #[test]
        fn threshold_lies_within_interval(low in -1e12..1e12, gap in 1e-3..1e6) {
            prop_assert!((low..low + gap).contains(&find_roundest_threshold(low, low + gap).value));
        }
    }
}
