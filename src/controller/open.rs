//! Opens a session: a new one, a saved one, a fork or an imported tree.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    ControllerError, OptionOverrides, data_sources::build_learner, data_state::DataLoadResult,
    read_text_file, task_directions::build_direction_events,
};
use crate::{
    data::{DataSource, Partition, RawTable},
    export::{ProtectedFiles, TreeDocument, check_not_input},
    learn,
    session::{
        self, AuthorTimestamp, EvidenceRecord, HoldoutEvaluation, ImportedHistory, JournalEntry,
        Session, SessionHeader, Transaction,
    },
    task::{FeatureKind, Task, TaskFile},
    tree::{GrowthMethod, GrowthOptions, MAX_DEPTH, TreeEvent, TreeState},
    util::directories,
};

/// The inputs for a new session.
#[derive(Clone, Default)]
pub struct SessionPlan {
    pub raw_table: Option<Arc<RawTable>>,
    pub task_file: TaskFile,
    /// Where `task_file` was read from.
    pub task_path: Option<PathBuf>,
    pub options: GrowthOptions,
    /// Whether the user has left the depth to its default, which then depends on the task.
    pub has_default_depth: bool,
    /// The session's path. If `None`, a new file in the user's data directory.
    pub output_path: Option<PathBuf>,
    pub force: bool,
}

/// A session that is ready for a controller. Creating one reads files, so the TUI does it on a
/// background thread.
pub struct OpenedSession {
    pub(super) session: Session,
    pub(super) loaded_data: Option<DataLoadResult>,
    pub(super) input_path: Option<PathBuf>,
    /// Messages for the user, such as why the session is read-only or what was inferred from its
    /// table.
    pub notes: Vec<String>,
}

impl SessionPlan {
    /// The held-out rows are selected first, because the task is inferred from the working rows.
    pub fn infer_task_and_options(&self) -> Result<(Task, GrowthOptions), ControllerError> {
        let mut options = self.options.clone();
        let group = options.group.as_deref();
        let task = match &self.raw_table {
            Some(raw_table) => {
                let mut task_file = self.task_file.clone();
                if let Some(column) = &options.weight {
                    let name = &raw_table.get_headers()[raw_table.get_column_index(column)?];
                    task_file.get_or_insert_feature(name).ignore = Some(true);
                }
                let (file, fraction) = (&task_file, options.holdout);
                options.partition = Some(match &options.holdout_by {
                    Some(column) => {
                        Partition::select_latest(raw_table, file, group, fraction, column)?
                    }
                    None => Partition::select(raw_table, file, group, fraction, options.seed)?,
                });
                raw_table.infer_task(file, options.to_holdout())?
            }
            None if options.holdout_by.is_some() || options.weight.is_some() => {
                return ControllerError::reject(
                    "--holdout-by and --weight need a table with that column",
                );
            }
            None if group.is_some() => {
                return ControllerError::reject("--group needs a table to group the rows of");
            }
            None => self.task_file.to_task()?,
        };
        build_direction_events(&self.task_file, &task)?;
        options.depth = self.resolve_depth(&task);
        Ok((task, options))
    }

    /// A test of text tends to separate one class from the rest, so by default a task with only
    /// text features has a level for each class.
    pub fn resolve_depth(&self, task: &Task) -> u32 {
        let mut features = task.iter_used_features();
        let is_text_task = features.all(|(_, feature)| feature.kind == FeatureKind::Text);
        match self.has_default_depth && is_text_task && self.options.method == GrowthMethod::Guided
        {
            true => (task.classes.len() as u32 + 1)
                .min(MAX_DEPTH)
                .max(self.options.depth),
            false => self.options.depth,
        }
    }

    fn build_header(&self) -> Result<SessionHeader, ControllerError> {
        let (task, options) = self.infer_task_and_options()?;
        Ok(SessionHeader {
            version: session::FORMAT_VERSION,
            task,
            options,
            sources: self
                .raw_table
                .iter()
                .map(|raw_table| raw_table.get_source())
                .collect(),
        })
    }

    /// Creates the session, or resumes an unfinished one at `output_path` that has the same header.
    pub fn start_session(&self, user_name: &str) -> Result<OpenedSession, ControllerError> {
        let (header, output_path, force) = (
            self.build_header()?,
            self.output_path.as_deref(),
            self.force,
        );
        let direction_events = build_direction_events(&self.task_file, &header.task)?;
        let is_resumable = |session: Session| {
            let initial_transaction = session.get_journal().transactions.first();
            let initial_directions = initial_transaction
                .iter()
                .flat_map(|transaction| &transaction.events)
                .filter(|event| matches!(event, TreeEvent::BeliefOverridden { .. }));
            let has_same_directions = initial_directions.eq(&direction_events);
            let has_no_steps = session.get_journal().peek_undo_step().is_none();
            *session.get_header() == header
                && has_same_directions
                && (has_no_steps
                    || session
                        .get_state()
                        .iter_nodes()
                        .any(|(_, node)| node.is_unfinished()))
        };
        if let Some(path) = output_path
            .filter(|path| !force && Session::open_read_only(path).is_ok_and(is_resumable))
        {
            return Ok(OpenedSession {
                notes: vec!["Resuming.".into()],
                input_path: self.task_path.clone(),
                ..Session::open(path)?.into()
            });
        }
        let state = TreeState::new(
            header.task.clone(),
            header.options.clone(),
            header.sources.clone(),
        );
        let raw_tables = self
            .raw_table
            .as_deref()
            .map_or(&[][..], std::slice::from_ref);
        let learner = Arc::new(build_learner(&state, raw_tables)?);
        let mut initial_events = direction_events;
        initial_events.push(TreeEvent::Estimates(learn::compute_initial_estimates(
            &learner, &state,
        )));
        let state = state.with_events(&initial_events)?;
        let direction_notes = state
            .get_belief_overrides()
            .keys()
            .filter_map(|name| learn::format_direction(&state, name))
            .map(|direction| format!("From the task file: {direction}."));
        let table_stem = header
            .sources
            .first()
            .and_then(|source| source.path.file_stem());
        let name = table_stem.map_or(header.task.target.as_str().into(), |stem| {
            stem.to_string_lossy()
        });
        let path = output_path.map_or_else(
            || find_unused_session_path(&name),
            |output_path| Ok(output_path.into()),
        )?;
        Ok(OpenedSession {
            session: Session::create(
                &path,
                &header,
                &[make_initial_entry(user_name, initial_events)],
                force,
            )?,
            input_path: self.task_path.clone(),
            loaded_data: Some(DataLoadResult::from_learner(learner, &state, vec![])),
            notes: self
                .raw_table
                .iter()
                .flat_map(|raw_table| raw_table.collect_inference_notes(&header.task))
                .chain(direction_notes)
                .collect(),
        })
    }
}

/// The first transaction of a session, which cannot be undone.
fn make_initial_entry(user_name: &str, events: Vec<TreeEvent>) -> JournalEntry {
    JournalEntry::Transaction(Transaction::new(user_name, None, events))
}

/// The tree, history and holdout evaluations that `document` brings to a new session.
fn make_imported_entries(
    document: &TreeDocument,
    header: &SessionHeader,
    user_name: &str,
) -> Result<Vec<JournalEntry>, ControllerError> {
    let mut state = document.to_state()?;
    state.apply(TreeEvent::Sources(header.sources.clone()))?;
    let evaluation = document
        .metrics
        .held_out
        .clone()
        .map(|metrics| HoldoutEvaluation {
            stamp: AuthorTimestamp::now(user_name),
            tree_fingerprint: session::hash::compute_fingerprint(&state),
            metrics,
            comparators: document.metrics.held_out_comparators.clone(),
        });
    let imported = ImportedHistory {
        history: document.history.clone(),
        holdout_evaluation_count: document
            .metrics
            .held_out_looks
            .saturating_sub(evaluation.iter().len()),
    };
    let mut entries = vec![
        make_initial_entry(user_name, document.to_events()?),
        JournalEntry::Imported(imported),
    ];
    entries
        .extend(evaluation.map(|evaluation| JournalEntry::HoldoutEvaluation(Box::new(evaluation))));
    entries.extend(document.drift_reference.clone().map(|reference| {
        JournalEntry::DriftReference {
            sources: DataSource::join_hashes(&header.sources),
            reference,
        }
    }));
    let evidence = document.evidence.clone();
    let record = evidence.map(|evidence| Box::new(EvidenceRecord::new(&state, evidence)));
    entries.extend(record.map(JournalEntry::Evidence));
    Ok(entries)
}

/// An unused path in the user's sessions directory, derived from `name`.
fn find_unused_session_path(name: &str) -> Result<PathBuf, ControllerError> {
    let directory = directories::get_data_directory().join("sessions");
    directories::create_private_directory(&directory)
        .map_err(ControllerError::for_path(&directory))?;
    let sanitize_char = |c: char| if c.is_alphanumeric() { c } else { '-' };
    let name: String = name.chars().take(40).map(sanitize_char).collect();
    let mut paths = (1..).map(|n| directory.join(format!("{name}-{n}.espalier")));
    Ok(paths
        .find(|path| !path.exists())
        .expect("the range is unbounded"))
}

impl From<Session> for OpenedSession {
    fn from(session: Session) -> OpenedSession {
        let is_altered = session.has_invalid_approval();
        OpenedSession {
            session,
            loaded_data: None,
            input_path: None,
            notes: Vec::from_iter(is_altered.then(|| TreeDocument::ALTERED_NOTE.into())),
        }
    }
}

impl OpenedSession {
    pub fn get_session(&self) -> &Session {
        &self.session
    }

    pub(super) fn apply_overrides(
        &mut self,
        overrides: &OptionOverrides,
        user_name: &str,
    ) -> Result<(), ControllerError> {
        self.notes
            .extend(overrides.record_options(&mut self.session, user_name)?);
        Ok(())
    }

    /// Opens the session for editing, or read-only if it is locked or not writable.
    pub fn from_session_file(path: &Path) -> Result<OpenedSession, ControllerError> {
        match Session::open(path) {
            Err(
                error @ (session::SessionError::InUse(_) | session::SessionError::Write { .. }),
            ) => {
                let notes = vec![format!("open for review only: {error}")];
                Ok(OpenedSession {
                    notes,
                    ..Session::open_read_only(path)?.into()
                })
            }
            opened => Ok(opened?.into()),
        }
    }

    /// Creates a session from the exported tree at `path`.
    pub fn from_exported_tree(
        path: &Path,
        user_name: &str,
        output_path: Option<&Path>,
        force: bool,
    ) -> Result<OpenedSession, ControllerError> {
        let document = TreeDocument::parse(&read_text_file(path)?)?;
        if let Some(output) = output_path.filter(|output| !session::is_session_file(output)) {
            check_not_input(output, [path])?;
            ProtectedFiles::from_document(&document, path).check_output(output)?;
        }
        let input_path = Some(path.into());
        let state = document.to_state()?;
        let directory = std::path::absolute(path)
            .map_err(ControllerError::for_path(path))?
            .with_file_name("");
        let header = SessionHeader {
            version: session::FORMAT_VERSION,
            task: state.get_task().clone(),
            options: state.get_options().clone(),
            sources: document
                .data
                .iter()
                .map(|file| file.to_source(&directory))
                .collect(),
        };
        let path = output_path.map_or_else(
            || find_unused_session_path(&header.task.target),
            |output_path| Ok(output_path.into()),
        )?;
        let entries = make_imported_entries(&document, &header, user_name)?;
        Ok(OpenedSession {
            notes: Vec::from_iter(
                document
                    .has_hash_mismatch
                    .then(|| TreeDocument::ALTERED_NOTE.into()),
            ),
            input_path,
            ..Session::create(&path, &header, &entries, force)?.into()
        })
    }

    /// Creates a session from the first `transaction_count` transactions of `session`.
    pub fn from_fork(
        session: &Session,
        transaction_count: usize,
    ) -> Result<OpenedSession, ControllerError> {
        let stem = session
            .get_path()
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let path = find_unused_session_path(&format!("{stem}-fork"))?;
        session.save_copy(&path, transaction_count, false)?;
        let notes = vec![format!("forked as {}", path.display())];
        Ok(OpenedSession {
            notes,
            ..Session::open(&path)?.into()
        })
    }
}
