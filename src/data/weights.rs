//! Case weights.

use super::{DataError, Dataset, ParseError, RawTable, normalize::find_column};
use crate::task::{FeatureSpec, Task};

impl Dataset {
    /// Reads the weights from `column` of the `raw_tables` that this dataset was built from.
    ///
    /// They are scaled to sum to their effective sample size over the working rows, so their unit
    /// has no effect, and uneven weights count as less evidence.
    pub fn load_weights(
        &mut self,
        raw_tables: &[RawTable],
        task: &Task,
        column: &str,
    ) -> Result<(), DataError> {
        let mut weights = vec![];
        for raw_table in raw_tables {
            let find_index = |name| find_column(raw_table.get_headers(), name);
            let values = match find_index(column) {
                index @ Some(_) if index == find_index(&task.target) => {
                    Err(ParseError::WeightIsTarget(column.into()))
                }
                _ => raw_table.parse_numeric_column(
                    (column, &FeatureSpec::default()),
                    false,
                    |weight| weight >= 0.0 && weight.is_finite(),
                    "is not a weight; give every row a number of at least 0",
                ),
            };
            weights.extend(values.map_err(|error| error.with_path(&raw_table.display_path))?);
        }
        let iter_working = || self.working_rows.iter().map(|&row| weights[row as usize]);
        let max = iter_working().fold(0.0, f64::max);
        if max == 0.0 {
            return Err(
                ParseError::ZeroWeights(column.into()).with_path(&raw_tables[0].display_path)
            );
        }
        let sum_powers = |power| {
            iter_working()
                .map(|weight| (weight / max).powi(power))
                .sum::<f64>()
        };
        let scale = sum_powers(1) / sum_powers(2);
        self.weights = weights.iter().map(|weight| weight / max * scale).collect();
        // A row of weight zero must reach no fit, including those that count labels.
        for (label, weight) in self.labels.iter_mut().zip(&self.weights) {
            *label = label.filter(|_| *weight > 0.0);
        }
        Ok(())
    }
}
