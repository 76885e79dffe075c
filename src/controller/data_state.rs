//! The session's loaded data, or the reason that it is not available.

use std::sync::Arc;

use super::ControllerError;
use crate::{
    data::{DataSource, Dataset, Holdout, RowIndex},
    learn::{Learner, build_drift_reference},
    metrics::DriftReference,
    task::Task,
    tree::{GrowthOptions, TreeState},
};

#[derive(Clone, Debug, PartialEq)]
pub enum DataStatus {
    Loading,
    /// The data is loaded, or the session has no data.
    Ready,
    Unavailable {
        cause: String,
    },
}

pub(super) enum DataLoadResult {
    /// The data was loaded. `relocated_sources` lists the files that were found at a new path.
    Ready {
        learner: Arc<Learner>,
        relocated_sources: Vec<DataSource>,
        /// `None` without data.
        drift_reference: Option<DriftReference>,
    },
    Unavailable(String),
}

impl DataLoadResult {
    pub fn from_learner(
        learner: Arc<Learner>,
        state: &TreeState,
        relocated_sources: Vec<DataSource>,
    ) -> DataLoadResult {
        let dataset = learner.get_dataset();
        DataLoadResult::Ready {
            drift_reference: dataset.map(|data| build_drift_reference(state.get_task(), data)),
            learner,
            relocated_sources,
        }
    }
}

#[derive(Clone)]
pub(super) struct DataState {
    pub status: DataStatus,
    pub learner: Arc<Learner>,
}

impl DataState {
    pub fn get_learner(&self) -> Result<&Learner, ControllerError> {
        match &self.status {
            DataStatus::Ready => Ok(&self.learner),
            DataStatus::Loading => Err(ControllerError::DataLoading),
            DataStatus::Unavailable { cause } => {
                Err(ControllerError::DataUnavailable(cause.clone()))
            }
        }
    }

    pub fn get_dataset(&self) -> Result<&Dataset, ControllerError> {
        let dataset = self.get_learner()?.get_dataset();
        dataset.map(AsRef::as_ref).ok_or(ControllerError::NoRows)
    }

    pub fn format_cell(&self, task: &Task, row: RowIndex, feature: &str) -> Option<String> {
        let table = &self.get_dataset().ok()?.table;
        let feature_index = task
            .get_feature_index(feature)
            .filter(|_| (row as usize) < table.row_count)?;
        table.columns[feature_index].format_cell(&task.features[feature_index], row)
    }
}

impl GrowthOptions {
    pub(super) fn to_holdout(&self) -> Holdout {
        Holdout {
            fraction: self.holdout,
            seed: self.seed,
            partition: self.partition.clone(),
        }
    }
}
