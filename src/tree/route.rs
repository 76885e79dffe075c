//! Routes rows through the tree.

use super::{NodeId, RoutingContext, TreeState};
use crate::data::{RowIndex, Table};

impl TreeState {
    /// A routing context for the session's own `table`, with the answers recorded for its rows.
    pub fn make_routing_context<'a>(&'a self, table: &'a Table) -> RoutingContext<'a> {
        RoutingContext {
            task: self.get_task(),
            table,
            answers: self.get_answers(),
        }
    }

    /// The subset of `rows` that reaches `node`.
    pub fn filter_rows_reaching(
        &self,
        node: NodeId,
        routing: RoutingContext,
        rows: &[RowIndex],
    ) -> Vec<RowIndex> {
        let mut rows = rows.to_vec();
        for condition in self.get_path_conditions(node) {
            let compiled_test = routing.compile_test(&condition.test);
            rows.retain(|&row| compiled_test.route_row(row) == condition.side);
        }
        rows
    }

    /// The leaf that each of `rows` reaches.
    pub fn route_to_leaves(&self, routing: RoutingContext, rows: &[RowIndex]) -> Vec<NodeId> {
        let mut leaves = vec![NodeId::ROOT; rows.len()];
        // Each entry holds indices into `rows`.
        let mut stack = vec![(NodeId::ROOT, Vec::from_iter(0..rows.len() as u32))];
        while let Some((id, indices)) = stack.pop() {
            let Some(test) = self[id].get_test().filter(|_| !indices.is_empty()) else {
                indices
                    .iter()
                    .for_each(|&index| leaves[index as usize] = id);
                continue;
            };
            let compiled_test = routing.compile_test(test);
            let sides = compiled_test.partition_by_row(&indices, |index| rows[index as usize]);
            stack.extend(id.get_children().into_iter().zip(sides));
        }
        leaves
    }
}
