//! The formulas over two columns that have a meaning, judging by the columns' values.

use crate::task::{Feature, Formula, Operator, quote_column_name};

pub struct Operand<'a> {
    pub feature: &'a Feature,
    /// The non-missing values, ascending. There is at least one.
    pub sorted_values: Vec<f64>,
}

impl Operand<'_> {
    fn get_percentile(&self, percent: usize) -> f64 {
        self.sorted_values[(self.sorted_values.len() - 1) * percent / 100]
    }

    /// Whether the central 90% of the two ranges overlap and are of similar width, as they do for
    /// two measurements in one unit.
    fn has_similar_scale(&self, other: &Operand) -> bool {
        const MAX_WIDTH_RATIO: f64 = 3.0;
        let [(low, high), (other_low, other_high)] =
            [self, other].map(|operand| (operand.get_percentile(5), operand.get_percentile(95)));
        let width_ratio = (high - low) / (other_high - other_low);
        low <= other_high
            && other_low <= high
            && width_ratio.max(width_ratio.recip()) <= MAX_WIDTH_RATIO
    }

    /// Whether `self / divisor` is monotone in each operand, and is defined for most rows.
    fn can_be_divided_by(&self, divisor: &Operand) -> bool {
        self.get_percentile(0) >= 0.0
            && divisor.get_percentile(0) >= 0.0
            && divisor.get_percentile(5) > 0.0
    }
}

/// At most one ratio and one difference. The reverse of either would give the same splits.
pub fn list_pair_formulas(mut pair: [&Operand; 2]) -> Vec<Formula> {
    pair.sort_by(|a, b| a.get_percentile(50).total_cmp(&b.get_percentile(50)));
    let [smaller, larger] = pair;
    let (ratio, has_difference) = match pair.map(|operand| operand.feature.is_plain_number()) {
        [true, true] => {
            let mut orders = [[smaller, larger], [larger, smaller]].into_iter();
            (
                orders.find(|[dividend, divisor]| dividend.can_be_divided_by(divisor)),
                smaller.has_similar_scale(larger),
            )
        }
        [false, false] => (None, true),
        _ => (None, false),
    };
    let ratio = ratio.map(|operands| (Operator::Divide, operands));
    let difference = has_difference.then_some((Operator::Subtract, [larger, smaller]));
    let build_formula = |(operator, operands): (Operator, [&Operand; 2])| {
        let [left, right] = operands.map(|operand| quote_column_name(&operand.feature.name));
        // Parsing fails only if the names are too long.
        Formula::parse(&format!("{left} {} {right}", operator.get_symbol())).ok()
    };
    ratio
        .into_iter()
        .chain(difference)
        .filter_map(build_formula)
        .collect()
}
