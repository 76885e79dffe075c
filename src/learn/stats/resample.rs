//! Applies case weights to a fit that cannot take them, by repeating and omitting its rows.

/// As many items as `items`, in their order, by systematic sampling in proportion to `get_weight`.
/// That is `None` for unweighted rows, which are returned unchanged.
pub fn resample_by_weight<T: Copy>(items: Vec<T>, get_weight: impl Fn(T) -> Option<f64>) -> Vec<T> {
    let weights: Option<Vec<f64>> = items.iter().map(|&item| get_weight(item)).collect();
    let Some(weights) = weights.filter(|weights| weights.iter().any(|weight| *weight > 0.0)) else {
        return items;
    };
    let scale = items.len() as f64 / weights.iter().sum::<f64>();
    let (mut sample, mut cumulative_weight) = (Vec::with_capacity(items.len()), 0.0);
    for (item, weight) in items.into_iter().zip(weights) {
        cumulative_weight += weight * scale;
        sample.resize(cumulative_weight.round() as usize, item);
    }
    sample
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_repeat_in_proportion_to_their_weights() {
        let weights = [6.0, 0.0, 1.0, 1.0];
        assert_eq!(
            resample_by_weight(vec![0, 1, 2, 3], |item| Some(weights[item])),
            [0, 0, 0, 2]
        );
        assert_eq!(resample_by_weight(vec![0, 1], |_| None), [0, 1]);
    }
}
