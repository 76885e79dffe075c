//! Carries the holdout, typed labels and recorded answers to the same cases in a replacement file.

use std::collections::BTreeMap;

use super::recovery::{recover_by_index, recover_by_priority};
use crate::{
    controller::ControllerError,
    data::{Partition, RawTable, RowFingerprints, RowIndex},
    task::TaskFile,
    tree::{GrowthOptions, TreeEvent, TreeState},
    util::text::format_count,
};

pub struct RowTransfer {
    partition: Partition,
    /// The new index of each original row that was found.
    new_rows: BTreeMap<RowIndex, RowIndex>,
    /// What happened to the held-out rows, if there were any.
    holdout_note: Option<String>,
}

impl RowTransfer {
    /// Matches the rows of `raw_table` against the fingerprints of the original rows.
    pub fn from_fingerprints(
        state: &TreeState,
        raw_table: &RawTable,
        known: &RowFingerprints,
    ) -> Result<RowTransfer, ControllerError> {
        let assignment = raw_table.assign_rows(state.get_task(), known)?;
        let new_rows: BTreeMap<RowIndex, RowIndex> = (assignment.matches.iter().zip(0..))
            .filter_map(|(original, row)| Some(((*original)?, row)))
            .collect();
        let held_out = (0..).zip(&assignment.is_held_out);
        let mut partition = Partition {
            identity: known.identity.clone(),
            held_out: held_out
                .filter_map(|(row, is_held_out)| is_held_out.then_some(row))
                .collect(),
            priority_cutoff: (state.get_options().partition.as_ref())
                .and_then(|partition| partition.priority_cutoff),
        };
        let by_priority = partition.apply_cutoff(
            raw_table,
            &state.get_task().target,
            state.get_options().seed,
        );
        if by_priority.as_ref() != Some(&partition) {
            partition.priority_cutoff = None;
        }
        let originals =
            (0..known.keys.len() as RowIndex).filter(|&row| known.held_out.contains(row));
        let total = originals.clone().count();
        let found = originals.filter(|row| new_rows.contains_key(row)).count();
        Ok(RowTransfer {
            partition,
            new_rows,
            holdout_note: (total > 0)
                .then(|| format!("found {found} of {}", format_count(total, "held-out row"))),
        })
    }

    /// For when the original rows are unknown. A row that may have been fitted is never held out.
    pub fn recover(
        state: &TreeState,
        raw_table: &RawTable,
    ) -> Result<RowTransfer, ControllerError> {
        let (task, options) = (state.get_task(), state.get_options());
        let (partition, kept_row_count, note) = if state.get_sources().is_empty() {
            let file = TaskFile::from(task);
            let partition =
                Partition::select(raw_table, &file, None, options.holdout, options.seed)?;
            (partition, 0, None)
        } else if let Some(partition) = recover_by_index(state, raw_table)? {
            let partition = Partition {
                priority_cutoff: (partition.priority_cutoff)
                    .filter(|_| raw_table.get_row_count() == state.get_sources()[0].rows as usize),
                ..partition
            };
            let note = "the row order is unchanged, so the same rows are held out";
            (partition, state.get_sources()[0].rows, Some(note))
        } else if let Some(partition) = recover_by_priority(state, raw_table)? {
            let note = "the held-out rows were identified by their values";
            (partition, 0, Some(note))
        } else {
            let partition = Partition {
                identity: raw_table.detect_identity(task)?,
                ..Partition::default()
            };
            let note = "the held-out rows cannot be identified without the original file, so no row is held out now";
            (partition, 0, Some(note))
        };
        Ok(RowTransfer {
            partition,
            new_rows: (0..kept_row_count).map(|row| (row, row)).collect(),
            holdout_note: note.filter(|_| options.holdout > 0.0).map(String::from),
        })
    }

    /// What was carried over and what was not.
    pub fn list_notes(&self, state: &TreeState) -> Vec<String> {
        let total = state.get_manual_labels().len();
        let rows = state.get_manual_labels().keys();
        let kept = rows.filter(|row| self.new_rows.contains_key(row)).count();
        let notes = [
            self.holdout_note.clone(),
            (kept > 0).then(|| format!("kept {}", format_count(kept, "typed label"))),
            (kept < total).then(|| {
                let unmatched = format_count(total - kept, "typed label");
                format!("no row matches {unmatched}, which undo restores")
            }),
        ];
        notes.into_iter().flatten().collect()
    }

    /// The events that replace the data files of `state` by `raw_table`.
    pub fn into_events(self, state: &TreeState, raw_table: &RawTable) -> Vec<TreeEvent> {
        let get_new_row = |row: &RowIndex| self.new_rows.get(row).copied();
        let rows = state.get_manual_labels().keys();
        let mut events: Vec<TreeEvent> = rows
            .map(|&row| TreeEvent::Labelled { row, class: None })
            .collect();
        events.push(TreeEvent::Options(GrowthOptions {
            partition: Some(self.partition),
            ..state.get_options().clone()
        }));
        events.push(TreeEvent::Sources(vec![raw_table.get_source()]));
        events.extend(
            state
                .get_manual_labels()
                .iter()
                .filter_map(|(row, &class)| {
                    Some(TreeEvent::Labelled {
                        row: get_new_row(row)?,
                        class: Some(class),
                    })
                }),
        );
        for ((feature, question), scores) in &state.collect_model_answers() {
            let scores = scores.iter();
            let scores = scores.filter_map(|(row, &score)| Some((get_new_row(row)?, score)));
            let mut scores: Vec<_> = scores.collect();
            scores.sort_unstable_by_key(|(row, _)| *row);
            events.push(TreeEvent::Answered {
                feature: feature.clone(),
                question: question.clone(),
                scores,
            });
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Dataset, Holdout};

    #[test]
    fn recorded_answers_follow_their_rows() {
        let [original, changed] = ["1,yes\n2,no\n3,no\n", "3,no\n4,no\n1,yes\n"]
            .map(|rows| RawTable::from_bytes("t.csv", format!("a,y\n{rows}").as_bytes()).unwrap());
        let file = TaskFile::parse("target = 'y'").unwrap();
        let task = original.infer_task(&file, Holdout::NONE).unwrap();
        let mut state = TreeState::new(
            task.clone(),
            GrowthOptions::default(),
            vec![original.get_source()],
        );
        let answered = TreeEvent::Answered {
            feature: "a".into(),
            question: "Is it large?".into(),
            scores: vec![(0, Some(0.1)), (1, Some(0.2)), (2, None)],
        };
        state.apply(answered).unwrap();
        let raw_tables = [original];
        let mut data = Dataset::build(&raw_tables, &task, Holdout::NONE).unwrap();
        data.identify_rows(&raw_tables, &task).unwrap();
        let transfer =
            RowTransfer::from_fingerprints(&state, &changed, &data.fingerprints.unwrap());
        for event in transfer.unwrap().into_events(&state, &changed) {
            state.apply(event).unwrap();
        }
        let scores = state.get_answers().values().next().unwrap();
        assert_eq!(*scores, [(0, None), (2, Some(0.1))].into());
    }
}
