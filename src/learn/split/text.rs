//! Adds text tests to a node's candidates: phrase lists, and a question if its gain justifies the
//! model calls.

use super::{
    question::{defers_questions, is_sequential, search_questions},
    splitter::{NodeSearch, Splitter},
};
use crate::{
    learn::{
        branch::node_rows::Branch,
        error::LearnError,
        hyperparameters::QUESTION_TREE_TOKENS,
        job_context::JobContext,
        learner::Learner,
        text::{
            cases::{WeightedCase, collect_labelled_cases},
            features::{collect_text_features, select_question_features},
            phrases::Corpus,
            progress::{SearchContext, SearchProgress},
            token_budget::TokenBudget,
        },
    },
    tree::{Author, Candidate, NodeId, Predicate, Side, SplitTest, TreeEvent, TreeState},
};

/// The number of other candidates that a question is compared with.
const MAX_COMPETITORS: usize = 4;

/// Proposes phrase lists, and questions unless they are left to a second pass.
pub struct TextSplitter;

impl Splitter for TextSplitter {
    fn propose_candidates(&self, search: &mut NodeSearch) -> Result<(), LearnError> {
        let NodeSearch {
            learner, job, node, ..
        } = *search;
        // A node that is exempt from the tree's size was requested alone, and has its own budget.
        let budget_root = search.remaining_conditions.map_or(node, |_| NodeId::ROOT);
        let candidate_set = merge_text_candidates(
            learner,
            &search.state,
            node,
            std::mem::take(&mut search.candidates),
            job,
            &SearchProgress::default(),
            (!defers_questions(learner, &search.state)).then_some(budget_root),
        )?;
        candidate_set.events.into_iter().for_each(&job.on_event);
        search.candidates = candidate_set.candidates;
        Ok(())
    }
}

/// Candidates, best first, with the answer and belief events that must be applied before using
/// them.
pub struct CandidateSet {
    pub candidates: Vec<Candidate>,
    pub events: Vec<TreeEvent>,
}

/// Merges text tests into `competitors`, which are already ranked. Questions are searched only with
/// a `budget_root`, the node whose subtree shares one token budget.
pub fn merge_text_candidates(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    competitors: Vec<Candidate>,
    job: &JobContext,
    progress: &SearchProgress,
    budget_root: Option<NodeId>,
) -> Result<CandidateSet, LearnError> {
    let mut candidate_set = CandidateSet {
        candidates: competitors,
        events: vec![],
    };
    let features = collect_text_features(learner, state, node);
    let question_search = job
        .client
        .as_deref()
        .zip(budget_root)
        .filter(|_| !select_question_features(learner, state, node).is_empty());
    if features.is_empty() && question_search.is_none() {
        return Ok(candidate_set);
    }
    let teacher = learner.get_or_fit_teacher(state);
    let branch = Branch::from_node(state, &teacher, node);
    let context = SearchContext {
        branch: &branch,
        progress,
        handle: &job.handle,
    };
    if !(is_sequential(state) && question_search.is_some()) {
        for (feature, texts) in features {
            let cases = collect_labelled_cases(&branch, |row| !texts[row as usize].is_empty());
            let corpus = Corpus::new(&cases, texts, state.get_task().classes.len());
            candidate_set.add_phrase_candidates(context, feature, &corpus, &cases);
        }
    } else if teacher.label_count == 0 && candidate_set.candidates.is_empty() {
        return Err(LearnError::LabelsRequired);
    }
    if let Some((client, budget_root)) = question_search {
        let budget = TokenBudget::new(QUESTION_TREE_TOKENS, state, client).allocate(
            state,
            budget_root,
            node,
        );
        let competitors = candidate_set.candidates.iter().take(MAX_COMPETITORS);
        let competitors: Vec<SplitTest> = competitors
            .map(|competitor| competitor.split.test.clone())
            .collect();
        let result = search_questions(learner, context, job, &competitors, budget)?;
        candidate_set.candidates.splice(0..0, result.winners);
        candidate_set.candidates.extend(result.runners_up);
        candidate_set.events = result.events;
    }
    Ok(candidate_set)
}

impl CandidateSet {
    fn add_phrase_candidates(
        &mut self,
        context: SearchContext,
        feature: &str,
        corpus: &Corpus,
        cases: &[WeightedCase],
    ) {
        let (branch, state) = (context.branch, context.branch.state);
        let make_test = |phrases: &[String], missing| SplitTest {
            feature: feature.into(),
            predicate: Predicate::Mentions {
                phrases: phrases.into(),
            },
            missing,
        };

        let is_allowed =
            |phrases: &[String]| state.is_test_allowed(branch.node, &make_test(phrases, Side::No));
        for phrases in corpus.build_phrase_lists(state.get_options().criterion, is_allowed) {
            // An empty text contains no phrase, so missing values go to the no side.
            let candidate = branch
                .evaluate_test(&make_test(&phrases, Side::No))
                .with_author(Author::Data);
            let mut sizes = candidate.branches.iter().filter_map(|side| side.rows);
            if sizes.any(|rows| f64::from(rows) < branch.teacher.min_leaf_rows) {
                continue;
            }
            context.record_attempt(
                candidate.split.clone(),
                "",
                cases,
                &context.route_cases(&candidate.split.test, cases),
            );
            let insert_index = self
                .candidates
                .iter()
                .position(|competitor| competitor.gain < candidate.gain);
            self.candidates
                .insert(insert_index.unwrap_or(self.candidates.len()), candidate);
        }
    }
}
