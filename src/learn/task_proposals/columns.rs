//! Proposes descriptions of a table's columns from their names alone.

use std::collections::HashMap;

use serde_json::json;

use super::proposer::{TaskProposer, build_string_schema, clean_text, to_snake_case};
use crate::{
    llm::{self, schema::build_object_schema},
    task::{Task, TaskProposal},
};

const COLUMNS_PER_REQUEST: usize = 16;
const MAX_DESCRIPTION_TOKENS: usize = 40;
/// The reply that the prompt requests for a name that the model cannot interpret.
const UNKNOWN_DESCRIPTION: &str = "unknown";

/// Proposes a description for each used feature of `task` that has none, unless the model only
/// repeats the name.
pub fn propose_column_descriptions(proposer: &mut TaskProposer, task: &Task) -> llm::Result<()> {
    proposer.task_file.goal = Some(task.goal.clone());
    let names: Vec<&str> = task
        .iter_used_features()
        .filter(|(_, feature)| feature.description.is_empty() && feature.formula.is_none())
        .map(|(_, feature)| feature.name.as_str())
        .collect();
    let column_count = names.len();
    for (chunk_index, names) in names.chunks(COLUMNS_PER_REQUEST).enumerate() {
        proposer.report_progress(chunk_index * COLUMNS_PER_REQUEST, column_count);
        let descriptions: HashMap<String, String> = proposer.request_json(
            "suggest-columns",
            json!({ "columns": names, "unknown": UNKNOWN_DESCRIPTION }),
            build_object_schema(names.iter().map(|&name| (name, build_string_schema()))),
            names.concat().len() + names.len() * MAX_DESCRIPTION_TOKENS,
            Ok,
        )?;
        for &name in names {
            let description = (descriptions.get(name)).map_or_default(|text| clean_text(text));
            let uninformative = ["", UNKNOWN_DESCRIPTION, &to_snake_case(name)];
            if !uninformative.contains(&to_snake_case(&description).as_str()) {
                let mut spec = proposer.task_file.get_or_insert_feature(name).clone();
                spec.description = description;
                proposer.emit_proposal(TaskProposal::Feature(name.into(), spec));
            }
        }
    }
    Ok(())
}
