//! Improves the test of a node by iterative critique and revision (ACT), and searches for text
//! tests.

use super::{
    answers::{answer_working_rows, prune_alike_questions},
    tabular::search_tabular_splits,
};
use crate::{
    learn::{
        branch::node_rows::Branch,
        checklist_editing::update_checklist_cuts,
        error::LearnError,
        estimates::{evaluate_test, recount_subtree, reestimate_subtree},
        hyperparameters::{QUESTION_PASS_TOKENS, QUESTION_TREE_TOKENS},
        job_context::JobContext,
        learner::Learner,
        prune::plan_child_swap,
        similar::search::find_similar_candidates,
        split::{
            question::{fit_question, search_questions},
            text::merge_text_candidates,
        },
        text::{
            cases::{collect_labelled_cases, compute_weighted_gini, score_split},
            features::make_evaluator,
            progress::{SearchContext, SearchProgress},
            question_search::QuestionSearch,
            token_budget::TokenBudget,
        },
    },
    questions::{QuestionError, describe_stale_cutoff, get_text_column},
    tree::{
        Candidate, Checklist, NodeId, Predicate, Side, Split, TestKind, TreeEvent, TreeState,
        TreeTransaction,
    },
};

/// Applies each event to a copy of the state, so that descendants see the changes to their
/// ancestors.
struct Refiner<'a> {
    learner: &'a Learner,
    job: &'a JobContext,
    progress: &'a SearchProgress,
    subtree_root: NodeId,
    transaction: TreeTransaction,
}

/// Returns the events that improve the tests of `subtree_root` and the splits below it.
/// Improvements are discarded unless they reduce the leaf impurity.
///
/// If `chosen_split` is set, it is installed at `subtree_root` without a search, and a question
/// gets a fitted cut-off. If `subtree_root` has a `similar` test that the options no longer allow, the
/// best question replaces it even if that scores lower.
pub fn refine_subtree(
    learner: &Learner,
    state: &TreeState,
    subtree_root: NodeId,
    chosen_split: Option<Split>,
    job: &JobContext,
    progress: &SearchProgress,
) -> Result<Vec<TreeEvent>, LearnError> {
    let mut refiner = Refiner {
        learner,
        job,
        progress,
        subtree_root,
        transaction: TreeTransaction::new(state),
    };
    refiner.answer_pending_questions()?;
    if let Some(split) = chosen_split {
        refiner.install_split(subtree_root, split)?;
        return refiner.finish_replacement();
    }
    let kinds = &state.get_options().tests;
    if state[subtree_root]
        .get_test()
        .is_some_and(|test| test.get_kind() == TestKind::Similar)
        && kinds.contains(&TestKind::Question)
        && !kinds.contains(&TestKind::Similar)
    {
        return match refiner.replace_with_question(subtree_root)? {
            true => refiner.finish_replacement(),
            false => Ok(vec![]),
        };
    }
    refiner.visit_splits(subtree_root, Refiner::refit_stale_cutoff)?;
    let refitted = refiner.transaction.clone();
    let initial_impurity = refiner.compute_leaf_impurity(subtree_root);
    refiner.visit_splits(subtree_root, Refiner::improve_split)?;
    // Each node was optimised greedily, which may not reduce the impurity of the leaves.
    if refiner.compute_leaf_impurity(subtree_root) >= initial_impurity {
        return Ok(refitted.into_events());
    }
    refiner.finish()
}

/// Records `split` as the attempt that the others are compared with.
fn record_current_split(context: SearchContext, split: &Split) {
    let cases = collect_labelled_cases(context.branch, |_| true);
    if !cases.is_empty() {
        context.record_attempt(
            split.clone(),
            "",
            &cases,
            &context.route_cases(&split.test, &cases),
        );
    }
}

impl Refiner<'_> {
    fn apply_event(&mut self, event: TreeEvent) -> Result<(), LearnError> {
        Ok(self.transaction.apply(event)?)
    }

    fn get_state(&self) -> &TreeState {
        self.transaction.get_state()
    }

    /// Routes the rows that now reach a question and have no answer.
    fn answer_pending_questions(&mut self) -> Result<(), LearnError> {
        let known_answers = self.get_state().get_answers().clone();
        answer_working_rows(self.learner, &mut self.transaction, known_answers, self.job)
    }

    /// Removes the splits that a new test at the subtree's root left with an empty side.
    fn finish_replacement(mut self) -> Result<Vec<TreeEvent>, LearnError> {
        self.visit_splits(self.subtree_root, |_, _| Ok(()))?;
        self.finish()
    }

    fn finish(mut self) -> Result<Vec<TreeEvent>, LearnError> {
        let estimates = reestimate_subtree(self.learner, self.get_state(), self.subtree_root);
        self.apply_event(TreeEvent::Estimates(estimates))?;
        prune_alike_questions(&mut self.transaction, self.subtree_root)?;
        Ok(self.transaction.into_events())
    }

    /// Returns whether a question was found.
    fn replace_with_question(&mut self, node: NodeId) -> Result<bool, LearnError> {
        let (learner, state) = (self.learner, &self.get_state().clone());
        let client = self
            .job
            .client
            .as_deref()
            .ok_or(QuestionError::ModelRequired(node))?;
        let teacher = learner.get_or_fit_teacher(state);
        let branch = Branch::from_node(state, &teacher, node);
        let context = SearchContext {
            branch: &branch,
            progress: self.progress,
            handle: &self.job.handle,
        };
        if let Some(split) = state[node].get_split() {
            record_current_split(context, split);
        }
        let budget =
            TokenBudget::new(QUESTION_TREE_TOKENS, state, client).allocate(state, node, node);
        let result = search_questions(learner, context, self.job, &[], budget)?;
        let Some(winner) = result.winners.first().cloned() else {
            return Ok(false);
        };
        self.transaction.apply_all(result.events)?;
        let candidates = [result.winners, result.runners_up].concat();
        self.apply_event(TreeEvent::Candidates { node, candidates })?;
        self.apply_split(node, winner)?;
        Ok(true)
    }

    /// The weighted Gini impurity of the labels in the leaves below `subtree_root`.
    fn compute_leaf_impurity(&self, subtree_root: NodeId) -> f64 {
        let estimates = recount_subtree(self.learner, self.get_state(), subtree_root);
        let leaves = estimates
            .iter()
            .filter(|(id, _)| self.get_state()[*id].is_leaf());
        compute_weighted_gini(
            &leaves
                .map(|(_, leaf)| leaf.counts.iter().map(|&n| n.into()).collect())
                .collect::<Vec<_>>(),
        )
    }

    /// Calls `visit` on `subtree_root` and each split below it, removing any split with an empty
    /// side.
    fn visit_splits(
        &mut self,
        subtree_root: NodeId,
        visit: fn(&mut Self, NodeId) -> Result<(), LearnError>,
    ) -> Result<(), LearnError> {
        let mut stack = vec![subtree_root];
        while let Some(node) = stack.pop() {
            self.job.handle.checkpoint()?;
            // Skip locked nodes and their ancestors, whose tests determine the rows that reach the
            // lock.
            if self.get_state().find_blocking_lock(node).is_none() {
                visit(self, node)?;
                while let Some(side) = self.find_sole_side(node) {
                    self.apply_event(TreeEvent::Lifted { node, side })?;
                }
            }
            let splits = node.get_children().into_iter().rev().filter(|&child| {
                self.get_state()
                    .get_node(child)
                    .is_some_and(|child| !child.is_leaf())
            });
            stack.extend(splits);
        }
        Ok(())
    }

    fn find_sole_side(&self, node: NodeId) -> Option<Side> {
        let test = self.get_state()[node].get_test()?;
        evaluate_test(self.learner, self.get_state(), node, test).find_sole_side()
    }

    fn apply_split(&mut self, node: NodeId, candidate: Candidate) -> Result<(), LearnError> {
        let test = candidate.split.test.clone();
        if test.get_kind() == TestKind::Question {
            self.transaction
                .apply_all(plan_child_swap(self.get_state(), node, &candidate))?;
        }
        self.apply_event(TreeEvent::Split {
            node,
            candidate: Box::new(candidate),
            depth: 0,
        })?;
        if let Some(checklist) = Checklist::from_test(&test) {
            update_checklist_cuts(self.learner, &mut self.transaction, checklist)?;
        }
        self.answer_pending_questions()
    }

    /// Refits the cut-off of a question if it was fitted to a different model.
    fn refit_stale_cutoff(&mut self, node: NodeId) -> Result<(), LearnError> {
        let is_stale = |split: &&Split| {
            self.job
                .client
                .as_ref()
                .is_some_and(|client| describe_stale_cutoff(&split.test, client).is_some())
        };
        let stale = self.get_state()[node].get_split().filter(is_stale).cloned();
        match stale.map(|split| self.install_split(node, split)) {
            // With this model the question sends every row to one side, so leave it for the search
            // to replace.
            None | Some(Err(LearnError::DegenerateSplit(_))) => Ok(()),
            Some(result) => result,
        }
    }

    fn install_split(&mut self, node: NodeId, split: Split) -> Result<(), LearnError> {
        let (learner, state) = (self.learner, &self.get_state().clone());
        let teacher = learner.get_or_fit_teacher(state);
        let branch = Branch::from_node(state, &teacher, node);
        let context = SearchContext {
            branch: &branch,
            progress: self.progress,
            handle: &self.job.handle,
        };
        let feature = split.test.feature.as_str();
        let (candidate, events) = match (
            &split.test.predicate,
            get_text_column(
                state.get_task(),
                &teacher.training_sample.data.table,
                feature,
            ),
        ) {
            (Predicate::Question { question, .. }, Some(texts)) => {
                let evaluator = make_evaluator(learner, state, self.job)
                    .ok_or(QuestionError::ModelRequired(node))?;
                let budget = TokenBudget::new(QUESTION_PASS_TOKENS, state, evaluator.client);
                let search = QuestionSearch::new(context, &evaluator, (feature, texts), budget)?;
                fit_question(learner, search, question, split.by.clone())?
            }
            _ => (
                branch
                    .evaluate_test(&split.test)
                    .with_author(split.by.clone()),
                vec![],
            ),
        };
        if candidate.find_sole_side().is_some() {
            return Err(LearnError::DegenerateSplit(node));
        }
        events
            .into_iter()
            .try_for_each(|event| self.apply_event(event))?;
        self.apply_split(node, candidate)
    }

    fn improve_split(&mut self, node: NodeId) -> Result<(), LearnError> {
        let (learner, state) = (self.learner, &self.get_state().clone());
        let teacher = learner.get_or_fit_teacher(state);
        let branch = Branch::from_node(state, &teacher, node);
        if self.progress.is_stop_requested() || branch.data.stats.estimate.count_labels() == 0 {
            return Ok(());
        }
        let context = SearchContext {
            branch: &branch,
            progress: self.progress,
            handle: &self.job.handle,
        };
        let current = state[node].get_split().map(|split| Candidate {
            split: split.clone(),
            ..branch.evaluate_test(&split.test)
        });
        if let Some(Candidate { split, .. }) = &current {
            record_current_split(context, split);
        }
        let mut competitors: Vec<Candidate> = current.iter().cloned().collect();
        competitors.extend(search_tabular_splits(
            learner,
            context,
            current.as_ref(),
            self.job.client.as_deref(),
        )?);
        let mut similar_scores = vec![];
        for scored in find_similar_candidates(learner, state, node, self.job)? {
            competitors.push(scored.candidate);
            similar_scores.push(scored.scores);
        }
        let state = &state.with_events(&similar_scores)?;
        competitors.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        let candidate_set = merge_text_candidates(
            learner,
            state,
            node,
            competitors,
            self.job,
            self.progress,
            Some(self.subtree_root),
        )?;

        let score = |c: &Candidate| {
            let counts = c
                .branches
                .each_ref()
                .map(|branch| branch.counts.iter().map(|&n| n.into()).collect());
            score_split(&counts, state.get_options().criterion)
        };
        let min_score = current.as_ref().map_or(0.0, score) + 1e-9;
        // Candidates are ranked by gain, which includes the prior, but accepted only if the label
        // counts alone score higher.
        let mut higher_ranked = candidate_set.candidates.iter().take_while(|c| {
            current
                .as_ref()
                .is_none_or(|current| c.split != current.split)
        });
        let Some(best) = higher_ranked.find(|c| score(c) > min_score).cloned() else {
            return Ok(());
        };
        similar_scores
            .into_iter()
            .chain(candidate_set.events)
            .try_for_each(|event| self.apply_event(event))?;
        self.apply_event(TreeEvent::Candidates {
            node,
            candidates: candidate_set.candidates,
        })?;
        self.apply_split(node, best)
    }
}
