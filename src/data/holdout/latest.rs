//! Holds out the rows with the highest values, or the latest dates, of a column.

use super::{
    identity::{RowIdentity, assign_group_ids},
    partition::{Partition, count_held_out},
};
use crate::{
    data::{DataError, ParseError, RawTable, normalize::find_column},
    task::{FeatureSpec, TaskFile},
};

/// The value from which rows are held out, for the count nearest `target_count` that divides no tie.
/// `None` if the rows have one value. NaN counts as the lowest.
fn find_cutoff(values: &[f64], target_count: usize) -> Option<f64> {
    let mut sorted: Vec<f64> = values
        .iter()
        .copied()
        .filter(|value| !value.is_nan())
        .collect();
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    let counts = (1..sorted.len()).filter(|&count| sorted[count - 1] != sorted[count]);
    let count = counts.min_by_key(|count| count.abs_diff(target_count))?;
    Some(sorted[count - 1])
}

impl Partition {
    /// Holds out about `fraction` of the rows, by `column`. A row without a value is a working row.
    /// With `group`, a group counts at its highest value; a detected group is not kept whole.
    pub fn select_latest(
        raw_table: &RawTable,
        file: &TaskFile,
        group: Option<&str>,
        fraction: f64,
        column: &str,
    ) -> Result<Partition, DataError> {
        let attach_path = |error: ParseError| error.with_path(&raw_table.display_path);
        let find_index = |name| find_column(raw_table.get_headers(), name);
        let index = find_index(column);
        if index.is_some() && index == file.target.as_deref().and_then(find_index) {
            return Err(attach_path(ParseError::HoldoutOrderIsTarget(column.into())));
        }
        let spec = (file.features.iter())
            .find(|(name, _)| index.is_some() && find_index(name) == index)
            .map_or(FeatureSpec::default(), |(_, spec)| spec.clone());
        let problem = "is not a number or a date, so it cannot order the rows for the holdout; correct the cell, or choose another column";
        let values = raw_table.parse_numeric_column((column, &spec), true, |_| true, problem);
        let mut values = values.map_err(attach_path)?;
        let target_count = count_held_out(fraction, values.len()).map_err(attach_path)?;
        let (identity, keys) = RowIdentity::detect(raw_table, file, group).map_err(attach_path)?;
        if group.is_some() {
            let first_rows = assign_group_ids(keys.group_keys.iter().copied());
            for (row, &first_row) in first_rows.iter().enumerate() {
                values[first_row as usize] = values[first_row as usize].max(values[row]);
            }
            values = first_rows.iter().map(|&row| values[row as usize]).collect();
        }
        let cutoff = match target_count {
            0 => f64::NAN,
            _ => find_cutoff(&values, target_count)
                .ok_or_else(|| attach_path(ParseError::SingleHoldoutValue(column.into())))?,
        };
        let rows = (0..).zip(values);
        Ok(Partition {
            identity,
            held_out: rows
                .filter_map(|(row, value)| (value >= cutoff).then_some(row))
                .collect(),
            priority_cutoff: None,
        })
    }
}
