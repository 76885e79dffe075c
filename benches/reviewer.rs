//! Prints the order of a session's belief review as JSON, for `review.py`.
//!
//! Each entry is a feature's name and its categories from low to high, which a number lacks.

use std::{env, path::Path, sync::Arc};

use anyhow::Result;
use espalier::{
    data::{Dataset, Holdout, RawTable},
    learn::{Learner, get_binary_order, list_direction_questions},
    session::Session,
    task::FeatureKind,
};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let Some(session_path) = env::args().skip(1).find(|argument| argument != "--bench") else {
        eprintln!("run by benches/review.py");
        return Ok(());
    };
    let session = Session::open_read_only(Path::new(&session_path))?;
    let (state, task) = (session.get_state(), session.get_state().get_task());
    let raw_table = RawTable::from_path(&state.get_sources()[0].path, None)?;
    let data = Dataset::build(&[raw_table], task, Holdout::NONE)?;
    let questions = list_direction_questions(&Learner::new(Some(Arc::new(data))), state);
    let features = questions
        .iter()
        .filter_map(|question| task.get_feature(&question.feature));
    let entries = features.map(
        |feature| match (get_binary_order(&feature.kind), &feature.kind) {
            (Some(values), _) => json!([feature.name, values]),
            (None, FeatureKind::Category { categories, .. }) => json!([feature.name, categories]),
            _ => json!([feature.name, []]),
        },
    );
    println!("{}", entries.collect::<Value>());
    Ok(())
}
