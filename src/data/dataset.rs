//! Builds a dataset from raw tables and splits off the held-out rows.

use std::sync::Arc;

use rayon::prelude::*;

use super::{
    DataError, Holdout, ParseError, Partition, RawTable, RowAssignment, RowFingerprints,
    RowIdentity, RowIndex, StringColumn, Table,
    holdout::{RowKeys, assign_group_ids, format_1::find_duplicate_rows},
    infer::convert::ColumnConverter,
    normalize::{CategoryLookup, find_column, is_dot_code, is_missing},
};
use crate::task::{ClassId, Task, TaskFile, format_suggestion};

#[derive(Clone, Debug, Default)]
pub struct Dataset {
    pub table: Table,
    /// One label per row. It is always `None` for a held-out row, which prevents label leakage.
    pub labels: Vec<Option<ClassId>>,
    /// The rows available for training, in ascending order.
    pub working_rows: Vec<RowIndex>,
    /// The held-out rows and their labels, in ascending order. Only the holdout evaluation reads
    /// the labels.
    pub held_out: Vec<(RowIndex, Option<ClassId>)>,
    /// For each row, the first row of its group. Empty if every row is a group of its own.
    pub groups: Vec<RowIndex>,
    /// The case weight of each row. Empty if the rows are unweighted.
    pub weights: Vec<f64>,
    /// `None` unless the rows belong to a session.
    pub fingerprints: Option<Arc<RowFingerprints>>,
}

impl Dataset {
    /// Equal for duplicates and for rows that share an id, which belong in one validation fold.
    pub fn get_group(&self, row: RowIndex) -> RowIndex {
        self.groups.get(row as usize).copied().unwrap_or(row)
    }

    /// `None` if the rows are unweighted.
    pub fn get_weight(&self, row: RowIndex) -> Option<f64> {
        self.weights.get(row as usize).copied()
    }

    /// The row count, if the rows are unweighted.
    pub fn sum_weights(&self, rows: &[RowIndex]) -> f64 {
        match self.weights.is_empty() {
            true => rows.len() as f64,
            false => rows.iter().map(|&row| self.weights[row as usize]).sum(),
        }
    }

    /// The rows that have a label in the file and are not held out.
    pub fn list_labelled_rows(&self) -> Vec<(RowIndex, ClassId)> {
        let rows = (0..).zip(&self.labels);
        rows.filter_map(|(row, label)| Some((row, (*label)?)))
            .collect()
    }

    /// The cells, groups and weights of `rows`, in that order, with no label and no working row.
    pub fn select_rows(&self, rows: &[RowIndex]) -> Dataset {
        let group_keys = rows.iter().map(|&row| Some(self.get_group(row).into()));
        Dataset {
            table: self.table.select_rows(rows),
            groups: assign_group_ids(group_keys),
            weights: rows
                .iter()
                .filter_map(|&row| self.get_weight(row))
                .collect(),
            ..Dataset::default()
        }
    }

    /// Columns are matched by name. A later table's row is held out only if its case or group is.
    pub fn build(
        raw_tables: &[RawTable],
        task: &Task,
        holdout: Holdout,
    ) -> Result<Dataset, DataError> {
        let mut data = Dataset::default();
        let identity = (holdout.partition.as_ref())
            .map(|partition| partition.identity.restrict_to(raw_tables));
        let mut known_keys = RowKeys::default();
        for (index, raw_table) in raw_tables.iter().enumerate() {
            let (first_row, holdout) = match index {
                0 => (0, &holdout),
                _ => (data.table.row_count, &Holdout::NONE),
            };
            let (result, keys) = rayon::join(
                || data.append_table(raw_table, task, holdout),
                || {
                    identity
                        .as_ref()
                        .map(|identity| identity.compute_keys(raw_table))
                },
            );
            result.map_err(|error| error.with_path(&raw_table.display_path))?;
            if let Some((identity, keys)) = identity.as_ref().zip(keys) {
                if index > 0 {
                    let assignment = data.build_fingerprints(identity, &known_keys).assign_rows(
                        &known_keys.link_keys,
                        &keys,
                        &data.labels[first_row..],
                    );
                    data.apply_assignment(first_row, &assignment);
                }
                known_keys.append(keys);
            } else if index > 0 {
                data.merge_duplicate_rows(&find_duplicate_rows(
                    &data.table,
                    &data.list_rows(first_row),
                    first_row,
                ));
            }
        }
        if let Some(identity) = &identity {
            data.store_keys(identity, &known_keys);
        }
        Ok(data)
    }

    /// Adds groups and fingerprints to rows that were held out by index, changing no row's side.
    pub fn identify_rows(&mut self, raw_tables: &[RawTable], task: &Task) -> Result<(), DataError> {
        let identity = raw_tables[0].detect_identity(task)?.restrict_to(raw_tables);
        let mut keys = RowKeys::default();
        for raw_table in raw_tables {
            keys.append(identity.compute_keys(raw_table));
        }
        self.store_keys(&identity, &keys);
        Ok(())
    }

    fn store_keys(&mut self, identity: &RowIdentity, keys: &RowKeys) {
        (self.groups, self.fingerprints) = rayon::join(
            || assign_group_ids(keys.group_keys.iter().copied()),
            || Some(Arc::new(self.build_fingerprints(identity, keys))),
        );
    }

    /// The fingerprints of the leading rows that `keys` covers.
    fn build_fingerprints(&self, identity: &RowIdentity, keys: &RowKeys) -> RowFingerprints {
        let mut labels = vec![];
        if identity.is_ambiguous() {
            labels.extend(&self.labels[..keys.case_keys.len()]);
            for &(row, label) in &self.held_out {
                labels[row as usize] = label;
            }
        }
        RowFingerprints {
            identity: identity.clone(),
            keys: keys.case_keys.clone(),
            labels,
            working: self.working_rows.iter().copied().collect(),
            held_out: self.held_out.iter().map(|(row, _)| *row).collect(),
        }
    }

    /// The working and held-out rows below `end`, ascending.
    fn list_rows(&self, end: usize) -> Vec<RowIndex> {
        let held_out = self.held_out.iter().map(|(row, _)| *row);
        let rows = self.working_rows.iter().copied().chain(held_out);
        let mut rows: Vec<RowIndex> = rows.filter(|&row| (row as usize) < end).collect();
        rows.sort_unstable();
        rows
    }

    /// Merges or holds out the working rows from `first_row` on.
    fn apply_assignment(&mut self, first_row: usize, assignment: &RowAssignment) {
        let mut pairs = vec![];
        for (row, (matched, &is_held_out)) in
            (first_row..).zip(assignment.matches.iter().zip(&assignment.is_held_out))
        {
            match matched {
                Some(case) => pairs.push((row, *case)),
                None if is_held_out => self
                    .held_out
                    .push((row as RowIndex, self.labels[row].take())),
                None => {}
            }
        }
        self.merge_duplicate_rows(&pairs);
        self.working_rows.retain(|&row| {
            let offset = (row as usize).checked_sub(first_row);
            offset.is_none_or(|offset| !assignment.is_held_out[offset])
        });
    }

    /// Moves each duplicate's label to the original row, and removes the duplicate from the working
    /// rows.
    fn merge_duplicate_rows(&mut self, pairs: &[(usize, RowIndex)]) {
        for &(duplicate, original) in pairs {
            let label = self.labels[duplicate].take();
            let kept = match self
                .held_out
                .binary_search_by_key(&original, |(row, _)| *row)
            {
                Ok(index) => &mut self.held_out[index].1,
                Err(_) => &mut self.labels[original as usize],
            };
            *kept = label.or(*kept);
        }
        self.working_rows.retain(|row| {
            pairs
                .binary_search_by_key(&(*row as usize), |pair| pair.0)
                .is_err()
        });
    }

    fn append_table(
        &mut self,
        raw_table: &RawTable,
        task: &Task,
        holdout: &Holdout,
    ) -> Result<(), ParseError> {
        let converters = ColumnConverter::build_all(
            task,
            raw_table.get_headers(),
            &raw_table.batches,
            raw_table.number_style,
        )?;
        let Table { row_count, columns } = &mut self.table;
        if columns.is_empty() {
            columns.extend(
                converters
                    .iter()
                    .map(|c| c.create_column(raw_table.get_row_count())),
            );
        }
        let results = columns
            .par_iter_mut()
            .zip(&converters)
            .map(|(column, converter)| {
                raw_table
                    .batches
                    .iter()
                    .try_for_each(|batch| converter.append_batch(column, batch))
            });
        let held_out = holdout.compute_mask(raw_table.get_row_count())?;
        // Collect before short-circuiting, so that the reported error is deterministic.
        let (labels, results): (_, Vec<_>) = rayon::join(
            || parse_labels(raw_table, task, &held_out),
            || results.collect(),
        );
        results.into_iter().collect::<Result<(), _>>()?;
        let mut labels = labels?;
        self.working_rows.reserve(labels.len());
        for ((row, label), held_out) in (*row_count as RowIndex..).zip(&mut labels).zip(held_out) {
            match held_out {
                true => self.held_out.push((row, label.take())),
                false => self.working_rows.push(row),
            }
        }
        labels.splice(..0, std::mem::take(&mut self.labels));
        self.labels = labels;
        *row_count += raw_table.get_row_count();
        self.table.compute_derived_columns(task);
        Ok(())
    }
}

impl RawTable {
    /// Infers the task from the working rows. Declarations in `file` take precedence.
    pub fn infer_task(&self, file: &TaskFile, holdout: Holdout) -> Result<Task, DataError> {
        let partition = holdout.partition.as_ref();
        let group_column =
            partition.and_then(|partition| partition.identity.group_column.as_deref());
        holdout
            .compute_mask(self.get_row_count())
            .and_then(|mask| self.infer_from_working_rows(file, &mask, group_column))
            .map_err(|error| error.with_path(&self.display_path))
    }

    /// The identity of the rows of a session that has no stored partition.
    pub fn detect_identity(&self, task: &Task) -> Result<RowIdentity, DataError> {
        let file = TaskFile {
            target: Some(task.target.clone()),
            ..TaskFile::default()
        };
        let detected = RowIdentity::detect(self, &file, None);
        Ok(detected
            .map_err(|error| error.with_path(&self.display_path))?
            .0)
    }

    /// The partition of `holdout`, or its selection by index among the first `row_count` rows.
    pub fn resolve_partition(
        &self,
        task: &Task,
        holdout: Holdout,
        row_count: usize,
    ) -> Result<Partition, DataError> {
        if let Some(partition) = holdout.partition {
            return Ok(partition);
        }
        let mask = holdout
            .compute_mask(row_count)
            .map_err(|error| error.with_path(&self.display_path))?;
        Ok(Partition {
            identity: self.detect_identity(task)?,
            held_out: (0..)
                .zip(mask)
                .filter_map(|(row, is_held_out)| is_held_out.then_some(row))
                .collect(),
            priority_cutoff: None,
        })
    }

    /// Finds the rows of `known` in this table, and gives each row of the table its side.
    pub fn assign_rows(
        &self,
        task: &Task,
        known: &RowFingerprints,
    ) -> Result<RowAssignment, DataError> {
        // Sides are not known yet, so an unknown class is not an error here.
        let labels = parse_labels(self, task, &vec![true; self.get_row_count()]);
        let labels = labels.map_err(|error| error.with_path(&self.display_path))?;
        Ok(known.assign_rows(&[], &known.identity.compute_keys(self), &labels))
    }
}

/// A held-out row whose label is not one of the task's classes is treated as unlabelled.
fn parse_labels(
    raw_table: &RawTable,
    task: &Task,
    held_out: &[bool],
) -> Result<Vec<Option<ClassId>>, ParseError> {
    let Some(target_index) = find_column(raw_table.get_headers(), &task.target) else {
        return Ok(vec![None; raw_table.get_row_count()]);
    };
    let class_labels = || task.classes.iter().map(|class| class.label.as_str());
    let lookup = CategoryLookup::new(class_labels());
    let cells = raw_table.batches.iter().flat_map(|batch| {
        let cells = &batch.columns[target_index];
        (batch.row_numbers.iter().enumerate()).map(move |(index, &row)| (row, cells, index))
    });
    let parse_label = |((row, cells, index), &held_out): ((u64, &StringColumn, usize), &bool)| {
        let cell = cells.get_cell(index);
        match cells.find_category(index, &lookup) {
            Some(class) => Ok(Some(class as ClassId)),
            None if held_out || is_missing(cell, &[]) || is_dot_code(cell) => Ok(None),
            None => {
                let problem = format!(
                    "is not one of the task's classes; {}",
                    format_suggestion(cell, class_labels())
                );
                Err(ParseError::from_cell(row, &task.target, cell, problem))
            }
        }
    };
    let mut labels = Vec::with_capacity(held_out.len());
    for label in cells.zip(held_out).map(parse_label) {
        labels.push(label?);
    }
    Ok(labels)
}
