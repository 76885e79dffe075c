//! Finds a value's bin through an even grid, which leaves few edges or none to search.

const CELL_COUNT: usize = 4096;

pub struct BinLookup {
    edges: Vec<f64>,
    origin: f64,
    cells_per_unit: f64,
    /// For each cell, and one past the last, the number of edges in earlier cells.
    edge_counts: Vec<u16>,
}

impl BinLookup {
    /// `edges` must be ascending.
    pub fn new(edges: Vec<f64>) -> BinLookup {
        let [origin, last] = [edges.first(), edges.last()].map(|edge| edge.copied().unwrap_or(0.0));
        let mut lookup = BinLookup {
            origin,
            cells_per_unit: CELL_COUNT as f64 / (last - origin),
            edge_counts: vec![],
            edges,
        };
        let cells = lookup.edges.iter().map(|&edge| lookup.find_cell(edge));
        let mut edge_counts = Vec::with_capacity(CELL_COUNT + 1);
        for (cell, count) in cells.chain([CELL_COUNT]).zip(0..) {
            edge_counts.resize(cell + 1, count);
        }
        lookup.edge_counts = edge_counts;
        lookup
    }

    /// Never decreases as `value` rises, which makes the lookup exact despite rounding.
    #[inline]
    fn find_cell(&self, value: f64) -> usize {
        let position = (value - self.origin) * self.cells_per_unit;
        position.clamp(0.0, (CELL_COUNT - 1) as f64) as u16 as usize
    }

    /// The number of edges below `value`.
    #[inline]
    pub fn find_bin(&self, value: f64) -> usize {
        let cell = self.find_cell(value);
        let [start, end] = [cell, cell + 1].map(|cell| usize::from(self.edge_counts[cell]));
        match end - start {
            0 | 1 => start + usize::from(self.edges.get(start).is_some_and(|edge| *edge < value)),
            _ => start + self.edges[start..end].partition_point(|edge| *edge < value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_the_edges_below_a_value() {
        let mut rng = fastrand::Rng::with_seed(0);
        for edge_count in [0, 1, 2, 7, 200] {
            for exponent in [1, 9, 151] {
                let mut edges: Vec<f64> = (0..edge_count)
                    .map(|_| (200.0 * rng.f64() - 100.0).powi(exponent))
                    .collect();
                edges.sort_by(f64::total_cmp);
                let lookup = BinLookup::new(edges.clone());
                let values = edges
                    .iter()
                    .flat_map(|edge| [edge.next_down(), *edge, edge.next_up()]);
                for value in values.chain([f64::MIN, 0.0, f64::MAX]) {
                    assert_eq!(
                        lookup.find_bin(value),
                        edges.iter().filter(|edge| **edge < value).count()
                    );
                }
            }
        }
    }
}
