//! Recovers the held-out rows when neither the original file nor its fingerprints exist.
//!
//! Each candidate partition is checked against the row counts that the tree's leaves recorded.

use std::f64::consts::TAU;

use crate::{
    controller::ControllerError,
    data::{Dataset, Holdout, Partition, RawTable, RowIndex},
    tree::TreeState,
};

/// The highest accepted probability that a reordered file gives the recorded counts by chance.
const MAX_FALSE_MATCH_RATE: f64 = 1e-3;

/// Each leaf's recorded row count, and its count among the working rows below `end` of `raw_table`.
fn count_leaf_rows(
    state: &TreeState,
    raw_table: &RawTable,
    partition: &Partition,
    end: usize,
) -> Result<Vec<(usize, usize)>, ControllerError> {
    let holdout = Holdout {
        partition: Some(partition.clone()),
        ..Holdout::NONE
    };
    let mut data = Dataset::build(std::slice::from_ref(raw_table), state.get_task(), holdout)?;
    data.working_rows
        .retain(|&row: &RowIndex| (row as usize) < end);
    let leaves = state.iter_nodes().filter(|(id, node)| {
        // Recorded answers belong to the original file's row indices.
        let mut path = state.get_path_conditions(*id).into_iter();
        node.is_leaf() && path.all(|condition| !condition.test.get_kind().needs_recorded_scores())
    });
    let counts = leaves.filter_map(|(id, node)| {
        let rows = state.filter_rows_reaching(
            id,
            state.make_routing_context(&data.table),
            &data.working_rows,
        );
        Some((node.estimate.rows? as usize, rows.len()))
    });
    Ok(counts.collect())
}

/// The partition of `raw_table`, if it starts with the original rows in their original order.
pub fn recover_by_index(
    state: &TreeState,
    raw_table: &RawTable,
) -> Result<Option<Partition>, ControllerError> {
    let row_count = match state.get_sources() {
        [source] if (1..=raw_table.get_row_count()).contains(&(source.rows as usize)) => {
            source.rows as usize
        }
        _ => return Ok(None),
    };
    let partition = raw_table.resolve_partition(
        state.get_task(),
        state.get_options().to_holdout(),
        row_count,
    )?;
    let mut counts = count_leaf_rows(state, raw_table, &partition, row_count)?;
    counts.sort_unstable();
    // Between two random partitions, a leaf's count differs by a roughly normal amount. The
    // largest leaf's count follows from the others.
    let estimate_match_rate = |&(recorded, _): &(usize, usize)| {
        let variance = 2.0 * state.get_options().holdout * recorded as f64;
        (TAU * variance).sqrt().recip().min(1.0)
    };
    let false_match_rate: f64 = counts
        .iter()
        .rev()
        .skip(1)
        .map(estimate_match_rate)
        .product();
    let is_verified = counts.iter().all(|(recorded, found)| recorded == found)
        && false_match_rate <= MAX_FALSE_MATCH_RATE;
    Ok(is_verified.then_some(partition))
}

/// The partition of `raw_table` by row priority, if its working rows can include the original ones.
pub fn recover_by_priority(
    state: &TreeState,
    raw_table: &RawTable,
) -> Result<Option<Partition>, ControllerError> {
    let options = state.get_options();
    let candidate = (options.partition.as_ref()).and_then(|partition| {
        partition.apply_cutoff(raw_table, &state.get_task().target, options.seed)
    });
    let Some(partition) = candidate else {
        return Ok(None);
    };
    let counts = count_leaf_rows(state, raw_table, &partition, raw_table.get_row_count())?;
    let is_verified = counts.iter().all(|(recorded, found)| recorded <= found);
    Ok(is_verified.then_some(partition))
}
