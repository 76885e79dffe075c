//! Simulates an expert who labels each row that active learning suggests, for `tables.py`.
//!
//! Arguments: a session path and a label count. Reads the true class of each row from stdin and
//! prints the selected row indices.

use std::{env, io, path::Path, sync::Arc};

use anyhow::{Context, Result};
use espalier::{
    data::{Dataset, Holdout, RawTable},
    learn::{Learner, suggest_row_to_label},
    session::Session,
    tree::TreeEvent,
};

fn main() -> Result<()> {
    let [_, session_path, count] = &env::args().collect::<Vec<_>>()[..] else {
        eprintln!("run by benches/tables.py --methods suggested");
        return Ok(());
    };
    let true_labels = io::read_to_string(io::stdin())?;
    let true_labels: Vec<usize> = true_labels
        .lines()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let mut state = Session::open_read_only(Path::new(session_path))?
        .get_state()
        .clone();
    let raw_table = RawTable::from_path(&state.get_sources()[0].path, None)?;
    let data = Dataset::build(&[raw_table], state.get_task(), Holdout::NONE)?;
    let learner = Learner::new(Some(Arc::new(data)));
    for _ in 0..count.parse()? {
        let row = suggest_row_to_label(&learner, &state, &[]).context("no row is left")?;
        let class = Some(true_labels[row as usize]);
        state.apply(TreeEvent::Labelled { row, class })?;
        println!("{row}");
    }
    Ok(())
}
