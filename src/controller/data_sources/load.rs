//! Locates and loads the data files, and records their paths and fingerprints.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    controller::{
        ControllerError, DataStatus,
        context::SessionContext,
        data_state::DataLoadResult,
        jobs::{JobKind, JobOutcome},
    },
    data::{DataSource, Dataset, RawTable, RowFingerprints},
    learn::Learner,
    session::JournalEntry,
    tree::{NodeId, TreeState},
};

/// Candidate paths for each source, most likely first.
pub type SearchPaths = Vec<Vec<PathBuf>>;

/// Reads each source from the first of its `search_paths` whose content hash matches.
pub fn read_sources(
    state: &TreeState,
    search_paths: &SearchPaths,
) -> Result<Vec<RawTable>, ControllerError> {
    let read_source = |(source, search_paths): (&DataSource, &Vec<PathBuf>)| {
        // Regular files only: an untrusted session could name a pipe or a device.
        let mut existing_paths = search_paths.iter().filter(|path| path.is_file()).peekable();
        let error_message = match existing_paths.peek() {
            Some(path) => format!("{} has changed since this session read it", path.display()),
            None => format!(
                "the data file {} is no longer there",
                search_paths[0].display()
            ),
        };
        let mut raw_tables =
            existing_paths.filter_map(|path| RawTable::from_path(path, source).ok());
        let matching_table =
            raw_tables.find(|raw_table| raw_table.get_source().hash == source.hash);
        matching_table.ok_or(ControllerError::DataUnavailable(format!(
            "{error_message}. Open the session and press D to point it to the file"
        )))
    };
    state
        .get_sources()
        .iter()
        .zip(search_paths)
        .map(read_source)
        .collect()
}

pub fn build_dataset(
    state: &TreeState,
    raw_tables: &[RawTable],
) -> Result<Dataset, ControllerError> {
    let mut data = Dataset::build(
        raw_tables,
        state.get_task(),
        state.get_options().to_holdout(),
    )?;
    if data.fingerprints.is_none() {
        data.identify_rows(raw_tables, state.get_task())?;
    }
    if let Some(column) = &state.get_options().weight {
        data.load_weights(raw_tables, state.get_task(), column)?;
    }
    Ok(data)
}

pub fn build_learner(
    state: &TreeState,
    raw_tables: &[RawTable],
) -> Result<Learner, ControllerError> {
    let dataset = (!raw_tables.is_empty()).then(|| build_dataset(state, raw_tables));
    Ok(Learner::new(dataset.transpose()?.map(Arc::new)))
}

pub fn get_search_paths(context: &SessionContext) -> SearchPaths {
    let session_directory = context.session.get_path().parent().unwrap_or(Path::new(""));
    let get_source_paths = |source: &DataSource| {
        let last_known_path = context
            .session
            .get_journal()
            .relocated_paths
            .get(&source.hash)
            .unwrap_or(&source.path);
        vec![
            last_known_path.clone(),
            session_directory.join(last_known_path.file_name().unwrap_or_default()),
        ]
    };
    context
        .get_state()
        .get_sources()
        .iter()
        .map(get_source_paths)
        .collect()
}

/// Whether the files, or the encoding of their columns, differ between two states.
pub fn needs_reload(before: &TreeState, after: &TreeState) -> bool {
    let [old_kinds, new_kinds] = [before, after].map(|state| {
        state
            .get_task()
            .features
            .iter()
            .map(|feature| &feature.kind)
    });
    before.get_sources() != after.get_sources() || old_kinds.ne(new_kinds)
}

pub fn start_data_load(context: &mut SessionContext) {
    start_data_load_from(context, get_search_paths(context));
}

fn start_data_load_from(context: &mut SessionContext, search_paths: SearchPaths) {
    context.data.status = DataStatus::Loading;
    context.jobs.cancel_jobs(|_| true);
    context.spawn_job(NodeId::ROOT, JobKind::LoadData, move |_, state, _| {
        let load = || {
            let raw_tables = read_sources(state, &search_paths)?;
            let learner = Arc::new(build_learner(state, &raw_tables)?);
            learner.warm_cache(state);
            let source_pairs = raw_tables
                .iter()
                .map(RawTable::get_source)
                .zip(state.get_sources());
            let relocated_sources = source_pairs
                .filter(|(current, recorded)| current.path != recorded.path)
                .map(|(current, _)| current)
                .collect();
            Ok(DataLoadResult::from_learner(
                learner,
                state,
                relocated_sources,
            ))
        };
        Ok(JobOutcome::DataLoaded(Box::new(load().unwrap_or_else(
            |cause: ControllerError| DataLoadResult::Unavailable(cause.to_string()),
        ))))
    });
}

pub fn install_loaded_data(
    context: &mut SessionContext,
    load_result: DataLoadResult,
) -> Result<(), ControllerError> {
    match load_result {
        DataLoadResult::Unavailable(cause) => {
            context.activity_log.push_line(cause.clone());
            context.data.status = DataStatus::Unavailable { cause };
        }
        DataLoadResult::Ready {
            learner,
            mut relocated_sources,
            drift_reference,
        } => {
            (context.data.learner, context.data.status) = (learner, DataStatus::Ready);

            relocated_sources.retain(|source| {
                context
                    .session
                    .get_journal()
                    .relocated_paths
                    .get(&source.hash)
                    != Some(&source.path)
            });
            if !relocated_sources.is_empty() && context.session.is_writable() {
                let to_entry = |source: DataSource| JournalEntry::Moved {
                    hash: source.hash,
                    path: source.path,
                };
                context
                    .session
                    .record_entries(relocated_sources.into_iter().map(to_entry).collect())?;
            }
            record_fingerprints(context)?;
            if let Some(reference) = drift_reference
                && context.session.is_writable()
                && context.session.find_drift_reference() != Some(&reference)
            {
                let sources = DataSource::join_hashes(context.get_state().get_sources());
                let entry = JournalEntry::DriftReference { sources, reference };
                context.session.record_entries(vec![entry])?;
            }
        }
    }
    Ok(())
}

/// The fingerprints of the loaded rows, or else those in the journal.
pub fn get_fingerprints(context: &SessionContext) -> Option<Arc<RowFingerprints>> {
    match context.data.get_dataset() {
        Ok(data) => data.fingerprints.clone(),
        Err(_) => (context
            .session
            .get_journal()
            .fingerprints
            .get(&DataSource::join_hashes(context.get_state().get_sources())))
        .cloned(),
    }
}

/// Saves the fingerprints while the files exist, since a file is often overwritten in place.
fn record_fingerprints(context: &mut SessionContext) -> Result<(), ControllerError> {
    let sources = DataSource::join_hashes(context.get_state().get_sources());
    if let Some(rows) = get_fingerprints(context)
        && context.session.is_writable()
        && context.session.get_journal().fingerprints.get(&sources) != Some(&rows)
    {
        context
            .session
            .record_entries(vec![JournalEntry::Fingerprints { sources, rows }])?;
    }
    Ok(())
}

/// Reloads the data, trying `path` first for every source.
pub fn relocate_data_file(
    context: &mut SessionContext,
    path: PathBuf,
) -> Result<String, ControllerError> {
    let mut search_paths = get_search_paths(context);
    if search_paths.is_empty() {
        return Err(ControllerError::NoRows);
    }
    search_paths
        .iter_mut()
        .for_each(|paths| paths.insert(0, path.clone()));
    start_data_load_from(context, search_paths);
    Ok(format!("checking {}", path.display()))
}
