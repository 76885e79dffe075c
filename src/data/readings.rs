//! The two ways to read an ambiguous column, each with the task-file setting that selects it.

use crate::task::{FeatureType, Notation, TaskFile};

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnReading {
    /// What the example cell means in this reading.
    pub description: String,
    pub setting: ReadingSetting,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReadingSetting {
    Written(Notation),
    Missing(Vec<String>),
    Category,
    Number,
    /// For the target column.
    Classes(Vec<String>),
}

impl ColumnReading {
    pub fn new(description: impl Into<String>, setting: ReadingSetting) -> ColumnReading {
        ColumnReading {
            description: description.into(),
            setting,
        }
    }
}

impl ReadingSetting {
    pub fn apply_to(&self, file: &mut TaskFile, column: &str) {
        match self {
            ReadingSetting::Written(notation) => {
                file.get_or_insert_feature(column).written = Some(*notation)
            }
            ReadingSetting::Missing(markers) => file
                .get_or_insert_feature(column)
                .missing
                .extend_from_slice(markers),
            ReadingSetting::Number => {
                file.get_or_insert_feature(column).explicit_type = Some(FeatureType::Number)
            }
            ReadingSetting::Category => {
                file.get_or_insert_feature(column).explicit_type = Some(FeatureType::Category)
            }
            ReadingSetting::Classes(labels) => {
                file.classes = Vec::from_iter(labels.iter().map(|l| (l.clone(), String::new())))
            }
        }
    }

    pub fn format_task_file_key(&self) -> String {
        match self {
            ReadingSetting::Written(notation) => {
                format!("written = {}", serde_json::json!(notation))
            }
            ReadingSetting::Missing(markers) => format!("missing = {markers:?}"),
            ReadingSetting::Number => "type = \"number\"".into(),
            ReadingSetting::Category => "type = \"category\"".into(),
            ReadingSetting::Classes(labels) => format!("the [classes] {}", labels.join(", ")),
        }
    }
}
