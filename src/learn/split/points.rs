//! The splitter for points tests: a new checklist, and further cuts of those on the path.

use super::splitter::{NodeSearch, Splitter};
use crate::{
    learn::{
        branch::node_rows::Branch,
        checklist::problem::ChecklistProblem,
        criterion::SplitSides,
        error::LearnError,
        hyperparameters::{DEFAULT_CHECKLIST_ITEMS, MAX_CHECKLIST_CLASSES},
        stats::class_counts::ClassCounts,
    },
    task::ClassId,
    tree::{Candidate, Checklist, MAX_CHECKLIST_ITEMS, SplitTest},
};

/// Proposes at every node. Growth takes a proposal only if the options allow points tests.
pub struct PointsSplitter;

impl Splitter for PointsSplitter {
    fn propose_candidates(&self, search: &mut NodeSearch) -> Result<(), LearnError> {
        let state = &*search.state;
        let is_allowed = state.grows_checklists();
        if !is_allowed && !search.is_displayed {
            return Ok(());
        }
        let teacher = search.learner.get_or_fit_teacher(state);
        let branch = Branch::from_node(state, &teacher, search.node);

        let budget = search.remaining_conditions.filter(|_| is_allowed);
        let max_items = budget.map_or(DEFAULT_CHECKLIST_ITEMS, |budget| budget as usize);
        let new_checklist = branch.fit_points_test(max_items).filter(|candidate| {
            // One item would repeat a plain candidate.
            search.candidates.is_empty() || candidate.split.test.list_features().len() > 1
        });
        let candidates = new_checklist.into_iter().chain(branch.find_further_cuts());
        search.candidates.extend(candidates);
        Ok(())
    }
}

impl Branch<'_> {
    /// The best cut of a new checklist that adds at most `condition_budget` conditions.
    pub fn fit_points_test(&self, condition_budget: usize) -> Option<Candidate> {
        let probs = &self.data.stats.estimate.probs;
        let mut classes: Vec<ClassId> = (0..self.data.fitted_probs.count_free_classes()).collect();
        // One total sets one class against the rest, so several classes share the budget.
        let max_items = condition_budget.div_ceil(classes.len()).max(2);
        let max_items = max_items.min(condition_budget).min(MAX_CHECKLIST_ITEMS);
        classes.sort_by(|&a, &b| probs[b].total_cmp(&probs[a]));
        classes.truncate(if max_items == 0 {
            0
        } else {
            MAX_CHECKLIST_CLASSES
        });
        let name = &self.state.choose_checklist_name(self.node);
        let fit_class = |class| {
            let items = &ChecklistProblem::new(self, class).fit_items(max_items);
            self.find_best_total(Checklist { name, items }, class)
        };
        let candidates = classes.into_iter().filter_map(fit_class);
        candidates.max_by(|a, b| a.gain.total_cmp(&b.gain))
    }

    /// The best cut of this node's `checklist` and, at its topmost node, of a refit of the same size.
    pub fn find_checklist_revisions(&self, checklist: Checklist) -> Vec<Candidate> {
        let Some(class) = self.state.find_scored_class(checklist) else {
            return vec![];
        };
        let mut revisions = Vec::from_iter(self.find_best_total(checklist, class));
        if self.state.find_checklist_root(checklist) == Some(self.node) {
            let items = &ChecklistProblem::new(self, class).fit_items(checklist.items.len());
            revisions.extend(self.find_best_total(Checklist { items, ..checklist }, class));
        }
        revisions.dedup_by(|a, b| a.split.test == b.split.test);
        revisions.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        revisions
    }

    /// The best cut at this node of each checklist that an ancestor cuts.
    fn find_further_cuts(&self) -> Vec<Candidate> {
        let path = self.state.get_path_conditions(self.node);
        let is_on_path = |checklist: &Checklist| {
            path.iter()
                .any(|condition| Checklist::from_test(&condition.test) == Some(*checklist))
        };
        let checklists = self.state.list_checklists().into_iter().filter(is_on_path);
        checklists
            .filter_map(|checklist| {
                self.find_best_total(checklist, self.state.find_scored_class(checklist)?)
            })
            .collect()
    }

    /// The cut with the highest gain, among those where a higher total makes `class` more likely.
    fn find_best_total(&self, checklist: Checklist, class: ClassId) -> Option<Candidate> {
        let histogram = self.aggregate_by_total(checklist.items);
        let mut no = ClassCounts::zeros(self.data.fitted_probs.class_count);
        let node_counts = histogram.iter().fold(no.clone(), ClassCounts::into_sum);
        let mut best: Option<(f64, SplitTest, [ClassCounts; 2])> = None;
        for at_least in 1..histogram.len() {
            no.add_counts(&histogram[at_least - 1]);
            let side_counts = [no.clone(), node_counts.subtract_counts(&no)];
            let sizes = side_counts.each_ref().map(|counts| counts.total_weight);
            if side_counts[0].row_count.min(side_counts[1].row_count) < self.teacher.min_leaf_rows {
                continue;
            }
            let [no_probs, yes_probs] = side_counts
                .each_ref()
                .map(|counts| self.estimate_probs(counts));
            let probs = [&no_probs[..], &yes_probs];
            let gain = self
                .teacher
                .criterion
                .compute_gain(SplitSides { sizes, probs });
            if yes_probs[class] <= no_probs[class]
                || best.as_ref().is_some_and(|best| best.0 >= gain)
            {
                continue;
            }
            let test = SplitTest::from_checklist(
                checklist.name,
                checklist.items.to_vec(),
                at_least as u32,
            );
            if self.state.find_veto(self.node, &test).is_none() {
                best = Some((gain, test, side_counts));
            }
        }
        best.map(|(_, test, side_counts)| self.build_candidate(test, &side_counts))
    }
}
