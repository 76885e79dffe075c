//! Adds a data file to a session, or replaces its files.

use std::path::{Path, PathBuf};

use super::{
    load::{
        SearchPaths, build_dataset, build_learner, get_fingerprints, get_search_paths, read_sources,
    },
    transfer::RowTransfer,
};
use crate::{
    controller::{
        Command, ControllerError, Proposal,
        context::SessionContext,
        jobs::{JobKind, JobOutcome},
    },
    data::ReadOptions,
    data::{Holdout, Partition, RawTable},
    learn,
    learn::Learner,
    tree::{GrowthOptions, NodeId, TreeEvent, TreeState, TreeTransaction},
    util::text::format_count,
};

/// Proposes the file at `path` as the only source. Probabilities are unchanged until the tree
/// is calibrated.
pub fn replace_data_file(
    context: &mut SessionContext,
    path: PathBuf,
    original_command: Command,
) -> Result<String, ControllerError> {
    let fingerprints = get_fingerprints(context);
    let first_file_paths: SearchPaths = get_search_paths(context).into_iter().take(1).collect();
    context.spawn_job(
        NodeId::ROOT,
        JobKind::UserCommand(original_command),
        move |_, state, _| {
            let options = state
                .get_sources()
                .first()
                .map_or(None.into(), ReadOptions::from);
            let raw_table = RawTable::from_path(&path, options)?;
            // The first file holds the held-out rows, and may be intact when a later one is lost.
            let fingerprints = fingerprints.or_else(|| {
                let raw_tables = read_sources(state, &first_file_paths)
                    .ok()
                    .filter(|tables| !tables.is_empty())?;
                build_dataset(state, &raw_tables).ok()?.fingerprints
            });
            let transfer = match fingerprints {
                Some(known) => RowTransfer::from_fingerprints(state, &raw_table, &known)?,
                None => RowTransfer::recover(state, &raw_table)?,
            };
            let title = format!("use the rows of {}", display_file_name(&path));
            let notes = transfer.list_notes(state);
            let mut transaction = TreeTransaction::new(state);
            transaction.apply_all(transfer.into_events(state, &raw_table))?;
            recount_on_tables(&mut transaction, &[raw_table])?;
            Ok(JobOutcome::Proposed(
                Proposal::new(NodeId::ROOT, title, transaction).with_notes(notes),
            ))
        },
    );
    Ok(String::new())
}

fn display_file_name(path: &Path) -> impl std::fmt::Display {
    path.file_name().unwrap_or_default().display()
}

/// Returns the events that update the row and label counts of the tree and of any rules.
pub fn build_recount_events(learner: &Learner, state: &TreeState) -> Vec<TreeEvent> {
    let rules_event = learn::recount_rules(learner, state)
        .map(|rule_set| TreeEvent::Rules(Some(Box::new(rule_set))));
    [TreeEvent::Estimates(learn::recount_tree(learner, state))]
        .into_iter()
        .chain(rules_event)
        .collect()
}

/// Recounts the tree on `raw_tables`, and returns a learner over them.
fn recount_on_tables(
    transaction: &mut TreeTransaction,
    raw_tables: &[RawTable],
) -> Result<Learner, ControllerError> {
    let learner = build_learner(transaction.get_state(), raw_tables)?;
    transaction.apply_all(build_recount_events(&learner, transaction.get_state()))?;
    Ok(learner)
}

/// Adds the data file at `path` to `transaction` and describes that in a proposal's `title` and
/// `notes`. Returns a learner over all sources.
pub fn add_data_file(
    transaction: &mut TreeTransaction,
    title: &mut String,
    notes: &mut Vec<String>,
    search_paths: &SearchPaths,
    path: &Path,
) -> Result<Learner, ControllerError> {
    let (mut raw_tables, added_table) = (
        read_sources(transaction.get_state(), search_paths)?,
        RawTable::from_path(path, None)?,
    );
    let mut sources = transaction.get_state().get_sources().to_vec();
    // Skip a file that is already a source, or its labels would be counted twice.
    if sources
        .iter()
        .any(|source| source.hash == added_table.get_source().hash)
    {
        return recount_on_tables(transaction, &raw_tables);
    }
    let mut options = transaction.get_state().get_options().clone();
    let holdout = match sources.is_empty() {
        // A session's first data file gets no holdout when it is added for calibration.
        true => Holdout::NONE,
        false => options.to_holdout(),
    };
    options.holdout = holdout.fraction;
    sources.push(added_table.get_source());
    raw_tables.push(added_table);
    let partition = raw_tables[0].resolve_partition(
        transaction.get_state().get_task(),
        holdout,
        raw_tables[0].get_row_count(),
    )?;
    options.partition = Some(partition.clone());
    transaction.apply(TreeEvent::Options(options.clone()))?;
    transaction.apply(TreeEvent::Sources(sources))?;
    let learner = recount_on_tables(transaction, &raw_tables)?;
    let data = learner.get_dataset().ok_or(ControllerError::NoRows)?;
    let added_count = raw_tables[raw_tables.len() - 1].get_row_count();
    let rows = data
        .working_rows
        .iter()
        .chain(data.held_out.iter().map(|(row, _)| row));
    let new_count = rows
        .filter(|&&row| row as usize >= data.table.row_count - added_count)
        .count();
    *title += &format!(", adding the rows of {}", display_file_name(path));
    if new_count < added_count {
        notes.push(format!(
            "matched {} to known cases",
            format_count(added_count - new_count, "row")
        ));
    }
    // Added rows and labels are fitted whatever their priority.
    if partition.priority_cutoff.is_some() && (new_count > 0 || partition.identity.is_ambiguous()) {
        transaction.apply(TreeEvent::Options(GrowthOptions {
            partition: Some(Partition {
                priority_cutoff: None,
                ..partition
            }),
            ..options
        }))?;
    }
    Ok(learner)
}
