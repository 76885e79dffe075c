//! Candidate rules extracted from ensemble nodes, evaluated on the rows used for rule selection.

use foldhash::{HashMap, HashSet};

use super::{
    bin_layout::MISSING_BIN,
    binned_rows::{BinMask, BinnedRows, FeatureBins, decode_rule},
    boost::{Ensemble, count_outputs},
    sample_size::SampleSizer,
    select::{SelectionProblem, SubsetSolution, SubsetSolver},
    signs::SignConstraint,
};
use crate::{
    data::RowIndex,
    learn::{
        binning::training_sample::TrainingSample,
        constraints::direction::has_directions,
        hyperparameters::{MAX_CANDIDATE_RULES, PENALTY_PER_FEATURE},
    },
    tree::TreeState,
};

/// The rules are fitted on this many rows, or enough for `MIN_CLASS_SIZE` of each class.
const MAX_FIT_ROWS: usize = 12_000;
const MIN_CLASS_SIZE: usize = 64;

pub struct CandidateRules {
    pub rows: Vec<RowIndex>,
    pub rules: Vec<Vec<BinMask>>,
    pub row_bitsets: Vec<Vec<u64>>,
    /// The L0 penalty of each rule, proportional to its feature count.
    pub penalties: Vec<f64>,
    pub signs: Vec<SignConstraint>,
    /// The ensembles' mean probabilities.
    pub targets: Vec<f32>,
    pub output_count: usize,
}

/// `None` if a mask selects all or none of a feature's non-missing bins, and is not a missing test.
fn normalise_rule(
    mut rule: Vec<BinMask>,
    feature_bins: &[FeatureBins],
    has_missing: &[bool],
) -> Option<Vec<BinMask>> {
    for mask in &mut rule {
        let value_bins = feature_bins[mask.feature_slot].get_value_bin_mask();
        // If the training rows have no missing value for a feature, a missing value matches no rule
        // on it.
        mask.bins &= value_bins | u64::from(has_missing[mask.feature_slot]) << MISSING_BIN;
        let is_missing_test = has_missing[mask.feature_slot]
            && feature_bins[mask.feature_slot]
                .find_missing_test_side(mask.bins)
                .is_some();
        if !is_missing_test && [0, value_bins].contains(&(mask.bins & value_bins)) {
            return None;
        }
    }
    // Alone, "is recorded" would duplicate its complement, and the two would share one effect.
    let is_presence_only = matches!(rule[..], [mask] if mask.bins == feature_bins[mask.feature_slot].get_value_bin_mask());
    (!is_presence_only).then_some(rule)
}

impl CandidateRules {
    pub fn new(
        (training_sample, feature_bins, state, sizer): (
            &TrainingSample,
            &[FeatureBins],
            &TreeState,
            SampleSizer,
        ),
        ensembles: &[&Ensemble],
        rows: &[RowIndex],
    ) -> CandidateRules {
        let class_count = state.get_task().classes.len();
        let rows = &rows[..rows.len().min(sizer.get_size(MAX_FIT_ROWS, MIN_CLASS_SIZE))];
        let row_count = rows.len();

        let binned_rows = BinnedRows::new(training_sample, feature_bins, rows);
        let mut targets = vec![0.0; row_count * count_outputs(class_count)];
        for ensemble in ensembles {
            targets
                .iter_mut()
                .zip(ensemble.predict_probs(&binned_rows))
                .for_each(|(sum, p)| *sum += p / ensembles.len() as f32);
        }
        let has_missing: Vec<bool> = binned_rows
            .codes
            .iter()
            .map(|codes| codes.contains(&(MISSING_BIN as u8)))
            .collect();
        let max_per_ensemble = MAX_CANDIDATE_RULES / ensembles.len();
        let mut seen = HashSet::default();
        let mut rules = vec![];
        for ensemble in ensembles {
            let normalised_rules = ensemble
                .extract_rules()
                .flatten()
                .filter_map(|rule| normalise_rule(rule, feature_bins, &has_missing));
            rules.extend(
                normalised_rules
                    .filter(|rule| seen.insert(rule.clone()))
                    .take(max_per_ensemble),
            );
        }
        let mut bitset_cache: HashMap<BinMask, Vec<u64>> = HashMap::default();
        let bitset = |rule: &Vec<BinMask>| {
            let mut bitset = vec![u64::MAX; row_count.div_ceil(64)];
            for &mask in rule {
                let mask_bitset = bitset_cache
                    .entry(mask)
                    .or_insert_with(|| binned_rows.compute_row_bitset(mask));
                bitset
                    .iter_mut()
                    .zip(mask_bitset)
                    .for_each(|(word, mask_bitset)| *word &= *mask_bitset);
            }
            bitset
        };
        let is_constrained = has_directions(state);
        let get_sign = |rule: &Vec<BinMask>| match is_constrained {
            true => SignConstraint::from_conditions(
                state,
                &decode_rule(rule, feature_bins, state.get_task()),
            ),
            false => SignConstraint::Free,
        };

        CandidateRules {
            signs: rules.iter().map(get_sign).collect(),
            row_bitsets: rules.iter().map(bitset).collect(),
            penalties: rules
                .iter()
                .map(|rule| PENALTY_PER_FEATURE * rule.len() as f64)
                .collect(),
            rows: rows.to_vec(),
            rules,
            targets,
            output_count: count_outputs(class_count),
        }
    }

    /// The solutions with 1 to `max_rules` rules, each warm-started from the previous one.
    pub fn compute_solution_path(&self, max_rules: usize) -> Vec<SubsetSolution> {
        let CandidateRules {
            row_bitsets,
            penalties,
            signs,
            targets,
            output_count,
            ..
        } = self;
        let mut solver = SubsetSolver::new(SelectionProblem {
            row_bitsets,
            penalties,
            signs,
            targets,
            output_count: *output_count,
        });
        std::iter::from_fn(|| solver.add_best_and_swap(0).then(|| solver.to_solution()))
            .take(max_rules)
            .collect()
    }
}
