//! Adds a task file's derived features to a task that was inferred from a table.

use super::convert::ColumnConverter;
use crate::{
    data::{ParseError, RawTable, Table},
    task::{Formula, Task, TaskFile},
};

impl RawTable {
    /// Each range is that of the rows that `held_out_mask` does not mark.
    pub(super) fn add_derived_features(
        &self,
        task: &mut Task,
        file: &TaskFile,
        held_out_mask: &[bool],
    ) -> Result<(), ParseError> {
        file.iter_derived_specs().try_for_each(|(name, spec)| {
            task.add_derived_feature(name, spec, |task, formula| {
                let rows = self
                    .evaluate_formula(task, formula)?
                    .into_iter()
                    .zip(held_out_mask);
                Ok(rows
                    .filter_map(|(value, is_held_out)| (!is_held_out).then_some(value))
                    .collect())
            })
        })
    }

    fn evaluate_formula(&self, task: &Task, formula: &Formula) -> Result<Vec<f64>, ParseError> {
        let mut operand_task = task.with_used_features(&formula.list_columns());
        operand_task
            .features
            .retain(|feature| formula.list_columns().contains(&feature.name.as_str()));
        let mut table = Table {
            row_count: self.get_row_count(),
            columns: vec![],
        };
        for converter in ColumnConverter::build_all(
            &operand_task,
            self.get_headers(),
            &self.batches,
            self.number_style,
        )? {
            let column = table
                .columns
                .push_mut(converter.create_column(table.row_count));
            self.batches
                .iter()
                .try_for_each(|batch| converter.append_batch(column, batch))?;
        }
        Ok(table.evaluate_formula(&operand_task, formula))
    }
}
