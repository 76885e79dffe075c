//! A test bound to the columns of a table.

use std::collections::{BTreeMap, HashMap};

use crate::{
    data::{Column, RowIndex, Table},
    task::Task,
    tree::Side,
    util::partition::partition_items,
};

/// The model's probability of "yes" for each row, keyed by (feature, question). `None` records an
/// unparsable answer.
pub type QuestionAnswers = BTreeMap<(String, String), HashMap<RowIndex, Option<f64>>>;

/// The data required to evaluate a test on a row.
#[derive(Clone, Copy)]
pub struct RoutingContext<'a> {
    pub task: &'a Task,
    pub table: &'a Table,
    pub answers: &'a QuestionAnswers,
}

/// A test bound to its columns, so that evaluating a row needs no lookup by name.
pub struct CompiledTest<'a> {
    /// `None` if the table lacks the column or the answers.
    pub(super) predicate: Option<CompiledPredicate<'a>>,
    pub(super) missing_side: Side,
}

/// Thresholds and categories dominate routing time, so they avoid dynamic dispatch.
pub(super) enum CompiledPredicate<'a> {
    Threshold(&'a [f64], f64),
    /// The category codes, and the result for each code.
    Category(&'a [u32], Vec<Option<bool>>),
    Closure(Box<dyn Fn(RowIndex) -> Option<bool> + Send + Sync + 'a>),
}

impl<'a> RoutingContext<'a> {
    pub(super) fn get_column(&self, feature: &str) -> Option<&'a Column> {
        let feature_index = self.task.get_feature_index(feature)?;
        self.table.columns.get(feature_index)
    }

    pub fn get_texts(&self, feature: &str) -> Option<&'a [String]> {
        match self.get_column(feature)? {
            Column::Text(texts) => Some(texts),
            _ => None,
        }
    }

    /// Yes if the score that is recorded for a row under `key` is above `cutoff`.
    pub(super) fn compile_recorded_scores(
        &self,
        feature: &str,
        key: String,
        cutoff: f64,
    ) -> Option<CompiledPredicate<'a>> {
        let scores = self.answers.get(&(feature.into(), key))?;
        Some(CompiledPredicate::Closure(Box::new(move |row| {
            scores.get(&row)?.map(|score| score > cutoff)
        })))
    }
}

impl CompiledTest<'_> {
    /// `None` if the value is missing, the category is unseen or the question is unanswered.
    #[inline]
    pub fn evaluate_row(&self, row: RowIndex) -> Option<Side> {
        let index = row as usize;
        let is_yes = match self.predicate.as_ref()? {
            CompiledPredicate::Threshold(values, threshold) => {
                (!values[index].is_nan()).then(|| values[index] > *threshold)
            }
            CompiledPredicate::Category(codes, results) => *results.get(codes[index] as usize)?,
            CompiledPredicate::Closure(evaluate) => evaluate(row),
        };
        is_yes.map(Side::from_bool)
    }

    #[inline]
    pub fn route_row(&self, row: RowIndex) -> Side {
        match self.predicate {
            Some(CompiledPredicate::Threshold(values, threshold)) => {
                Side::from_bool(self.exceeds_threshold(values[row as usize], threshold))
            }
            _ => self.evaluate_row(row).unwrap_or(self.missing_side),
        }
    }

    /// Does not short-circuit, because a branch on the value would be mispredicted.
    #[inline]
    fn exceeds_threshold(&self, value: f64, threshold: f64) -> bool {
        (value > threshold) | (value.is_nan() & (self.missing_side == Side::Yes))
    }

    /// Partitions `rows` into `[no, yes]`.
    pub fn partition_rows(&self, rows: &[RowIndex]) -> [Vec<RowIndex>; 2] {
        self.partition_by_row(rows, |row| row)
    }

    /// Partitions `items` into `[no, yes]` by the row that `get_row` gives for each.
    pub fn partition_by_row<T: Copy>(
        &self,
        items: &[T],
        get_row: impl Fn(T) -> RowIndex,
    ) -> [Vec<T>; 2] {
        let Some(CompiledPredicate::Threshold(values, threshold)) = self.predicate else {
            return partition_items(items, |item| self.route_row(get_row(item)) == Side::Yes);
        };
        partition_items(items, |item| {
            self.exceeds_threshold(values[get_row(item) as usize], threshold)
        })
    }
}
