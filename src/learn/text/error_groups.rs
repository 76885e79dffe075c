//! Groups the wrongly routed texts by meaning.

use crate::{
    learn::hyperparameters::MIN_ROWS_PER_SIDE,
    llm::{Embedding, compute_similarity},
    task::ClassId,
};

const CLUSTERING_ITERATIONS: usize = 8;

/// Misrouted cases of one class, as indices into the cases of a search.
pub struct ErrorGroup {
    pub class: ClassId,
    pub members: Vec<usize>,
}

impl ErrorGroup {
    /// Divides the group by spherical 2-means, unless a part would be too small to describe.
    pub fn split_by_meaning<'a>(
        self,
        get_embedding: impl Fn(usize) -> &'a Embedding,
    ) -> Vec<ErrorGroup> {
        let compute_affinity = |member: usize, cluster: &[usize]| {
            let similarities = cluster
                .iter()
                .map(|&other| compute_similarity(get_embedding(member), get_embedding(other)));
            similarities.sum::<f32>()
        };
        let find_farthest = |cluster: &[usize]| {
            let members = self.members.iter().copied();
            Vec::from_iter(members.min_by(|&a, &b| {
                compute_affinity(a, cluster).total_cmp(&compute_affinity(b, cluster))
            }))
        };
        let first_seed = find_farthest(&self.members);
        let mut clusters = [find_farthest(&first_seed), first_seed];
        for _ in 0..CLUSTERING_ITERATIONS {
            // The length of the sum of a cluster's embeddings.
            let [first_norm, second_norm] = clusters.each_ref().map(|cluster| {
                cluster
                    .iter()
                    .map(|&member| compute_affinity(member, cluster))
                    .sum::<f32>()
                    .sqrt()
            });
            let is_in_first = |member: &usize| {
                compute_affinity(*member, &clusters[0]) / first_norm
                    >= compute_affinity(*member, &clusters[1]) / second_norm
            };
            clusters = self
                .members
                .iter()
                .copied()
                .partition::<Vec<_>, _>(is_in_first)
                .into();
        }
        match clusters
            .iter()
            .all(|cluster| cluster.len() >= MIN_ROWS_PER_SIDE)
        {
            true => clusters
                .map(|members| ErrorGroup { members, ..self })
                .into(),
            false => vec![self],
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn errors_are_grouped_by_embedding() {
        let values = [[1.0, 0.0], [0.0, 1.0], [0.96, 0.28], [0.28, 0.96]];
        let embeddings = values.map(|values| Embedding::from(&values[..]));
        let group = ErrorGroup {
            class: 0,
            members: (0..8).collect(),
        };
        let groups = group.split_by_meaning(|index| &embeddings[index % 4]);
        let members: BTreeSet<Vec<usize>> = groups.into_iter().map(|group| group.members).collect();
        assert_eq!(members, [vec![0, 2, 4, 6], vec![1, 3, 5, 7]].into());
    }
}
