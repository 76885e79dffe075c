//! Uses the labels to keep what a feature's 63 bins would lose: thresholds inside a quantile, and the
//! effects of categories too rare for a bin of their own.

use std::collections::BTreeSet;

use super::bin_layout::MISSING_BIN;
use crate::{
    data::RowIndex,
    learn::{
        binning::{
            binned_column::BinnedColumn,
            exact_cut::{CutPosition, LabelHistogram, find_multivalued_bins},
        },
        teacher::shrinkage::{count_labels, estimate_category_rates},
    },
    task::ClassId,
    tree::argmax,
};

/// Gives at most 15 extra cuts, which fit beside the 31 quantile cuts.
const MAX_DEPTH: u32 = 4;
/// A split with less deviance than this may be chance.
const MIN_DEVIANCE: f64 = 25.0;
const MIN_LEAF_SIZE: f64 = 5.0;

/// The thresholds of a recursive split of `cases` (bin index, value, class) that are no bin's edge.
pub fn find_extra_cuts(
    cases: Vec<(usize, f64, ClassId)>,
    bin_count: usize,
    class_count: usize,
) -> Vec<f64> {
    let is_multivalued = find_multivalued_bins(bin_count, cases.iter().map(|c| (c.0, c.1)));
    let (mut stack, mut cuts) = (vec![(cases, 1)], vec![]);
    while let Some((cases, depth)) = stack.pop().filter(|_| is_multivalued.contains(&true)) {
        let counts = count_labels(cases.iter().map(|c| (c.0, c.2)), bin_count, class_count);
        let histogram = LabelHistogram {
            counts: counts.iter_rows().collect(),
            is_multivalued: &is_multivalued,
            min_leaf_size: MIN_LEAF_SIZE,
        };
        let best =
            histogram.find_best_cut(|flags| cases.iter().copied().filter(|c| flags[c.0]).collect());
        let Some(best) = best.filter(|best| best.deviance >= MIN_DEVIANCE) else {
            continue;
        };
        if let CutPosition::InsideBin(cut) = best.position {
            cuts.push(cut.value);
        }
        if depth < MAX_DEPTH {
            let (left, right) = cases.iter().partition(|case| match best.position {
                CutPosition::BinEdge(bin) => case.0 <= bin,
                CutPosition::InsideBin(cut) => case.1 <= cut.value,
            });
            stack.extend([(left, depth + 1), (right, depth + 1)]);
        }
    }
    cuts.sort_by(f64::total_cmp);
    cuts
}

/// Consecutive codes below [`MISSING_BIN`], one for each category, shared by categories with similar class rates.
/// `None` if the rates differ by no more than chance.
pub fn group_categories(
    bins: &BinnedColumn,
    labelled: &[(RowIndex, ClassId)],
    class_count: usize,
) -> Option<Vec<u8>> {
    let (rates, mut probs) = estimate_category_rates(bins, labelled.iter().copied(), class_count)?;
    probs.truncate(bins.get_missing_bin());
    // Each class gets a run of codes, for the categories in which it is the most enriched.
    let code_count = MISSING_BIN / class_count;
    let get_excess = |probs: &[f64], class: ClassId| {
        (probs[class] - rates[class]) / (1.0 - rates[class]).max(1e-9)
    };
    let keys: Vec<(ClassId, f64)> = probs
        .iter()
        .map(|probs| {
            let class = argmax((0..class_count).map(|class| get_excess(probs, class)));
            (class, get_excess(probs, class))
        })
        .collect();
    let mut max_excess = vec![f64::MIN_POSITIVE; class_count];
    for &(class, excess) in &keys {
        max_excess[class] = max_excess[class].max(excess);
    }
    let codes = keys.iter().map(|&(class, excess)| {
        let level = (excess / max_excess[class] * code_count as f64) as usize;
        (class * code_count + level.min(code_count - 1)) as u8
    });
    let codes: Vec<u8> = codes.collect();
    let used: BTreeSet<u8> = codes.iter().copied().collect();
    let renumber = |code: &u8| used.range(..*code).count() as u8;
    Some(codes.iter().map(renumber).collect())
}
