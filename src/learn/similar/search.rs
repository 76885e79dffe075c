//! Finds the best `similar` test of each text feature at a node.

use std::collections::BTreeSet;

use super::{
    margin::{TextCase, collect_text_cases, fit_margin},
    selection::PhraseSelector,
};
use crate::{
    learn::{
        branch::node_rows::Branch,
        error::LearnError,
        hyperparameters::MAX_SIMILAR_CLASSES,
        job_context::JobContext,
        learner::Learner,
        text_model::corpus::{
            EmbeddedCorpus, describe_classes, get_synthetic_class, select_embedded_features,
        },
    },
    llm::{self, Embedding, TextEncoder, compute_similarity},
    questions::{iter_similar_nodes, require_encoder, score_embeddings},
    tree::{
        Author, Candidate, GrowthMethod, NodeId, PhraseContrast, Predicate, Side, SplitTest,
        TestKind, TreeEvent, TreeState, VetoTarget,
    },
    util::job_handle::JobHandle,
};

const POWER_ITERATION_COUNT: usize = 30;

/// A candidate, with the event that records its scores and must be applied before it is used.
pub struct ScoredCandidate {
    pub candidate: Candidate,
    pub scores: TreeEvent,
}

/// The best test for each text feature that has one. Empty if `job` has no encoder.
pub fn find_similar_candidates(
    learner: &Learner,
    state: &TreeState,
    node: NodeId,
    job: &JobContext,
) -> Result<Vec<ScoredCandidate>, LearnError> {
    let options = state.get_options();
    let is_enabled =
        options.method == GrowthMethod::Guided && options.tests.contains(&TestKind::Similar);
    let Some(encoder) = job.get_encoder().filter(|_| is_enabled) else {
        return Ok(vec![]);
    };
    // A prediction uses one encoder, so a tree must not mix them.
    for (other, _, contrast) in iter_similar_nodes(state).filter(|(other, ..)| *other != node) {
        require_encoder(job.client.as_deref(), other, contrast)?;
    }
    let teacher = learner.get_or_fit_teacher(state);
    let branch = Branch::from_node(state, &teacher, node);
    let mut best_candidates = vec![];
    for feature in select_embedded_features(state, learner.get_dataset().map(AsRef::as_ref)) {
        let corpus = learner.get_or_embed_corpus(state, encoder, feature, &job.handle)?;
        let search = SimilarSearch {
            branch: &branch,
            corpus: &corpus,
            encoder,
            handle: &job.handle,
        };
        let contrasts = match teacher.training_sample.has_real_data {
            true => search.fit_contrasts()?,
            false => Vec::from_iter(search.contrast_descriptions()),
        };
        let mut candidates = vec![];
        for contrast in contrasts {
            let test = SplitTest {
                feature: feature.into(),
                predicate: Predicate::Similar(contrast),
                missing: Side::No,
            };
            if state.is_test_allowed(node, &test) {
                candidates.extend(search.evaluate_missing_sides(test)?);
            }
        }
        candidates.retain(|scored| {
            let mut sizes = scored
                .candidate
                .branches
                .iter()
                .filter_map(|side| side.rows);
            sizes.all(|row_count| f64::from(row_count) >= teacher.min_leaf_rows)
        });
        best_candidates.extend(
            candidates
                .into_iter()
                .min_by(|a, b| b.candidate.gain.total_cmp(&a.candidate.gain)),
        );
    }
    Ok(best_candidates)
}

pub(super) struct SimilarSearch<'a> {
    pub branch: &'a Branch<'a>,
    pub corpus: &'a EmbeddedCorpus,
    pub encoder: &'a TextEncoder,
    pub handle: &'a JobHandle,
}

impl SimilarSearch<'_> {
    fn build_contrast(&self, [no, yes]: [Vec<String>; 2]) -> PhraseContrast {
        PhraseContrast {
            yes,
            no,
            margin: 0.0,
            nearest: false,
            encoder: self.encoder.get_name().into(),
        }
    }

    /// Without a table: the descriptions of half of the node's classes against the others. A path
    /// of such tests ends at the nearest description.
    fn contrast_descriptions(&self) -> Option<PhraseContrast> {
        let (task, table) = (
            self.branch.state.get_task(),
            &self.branch.teacher.training_sample.data.table,
        );
        let rows = self.branch.data.rows.iter();
        let classes: BTreeSet<_> = rows
            .map(|&row| get_synthetic_class(task, row, table.row_count))
            .collect();
        let descriptions = describe_classes(task);
        let mut yes: Vec<String> = classes
            .iter()
            .map(|&class| descriptions[class].clone())
            .collect();
        let no = yes.split_off(yes.len() / 2);
        (!yes.is_empty()).then(|| PhraseContrast {
            nearest: true,
            ..self.build_contrast([no, yes])
        })
    }

    /// The phrases of the tests that are vetoed here. Without them, a veto would bring back nearly
    /// the same test.
    fn collect_vetoed_phrases(&self) -> BTreeSet<&String> {
        let vetoes = self.branch.state.get_vetoes().iter();
        let contrasts = vetoes
            .filter(|veto| self.branch.node.is_in_subtree(veto.node))
            .filter_map(|veto| match &veto.target {
                VetoTarget::Test(test) => test.get_contrast(),
                VetoTarget::Feature(_) => None,
            });
        contrasts
            .flat_map(|contrast| contrast.yes.iter().chain(&contrast.no))
            .collect()
    }

    /// One contrast for each of [`list_targets`].
    fn fit_contrasts(&self) -> llm::Result<Vec<PhraseContrast>> {
        let cases = collect_text_cases(self.branch, self.corpus);
        if cases.is_empty() {
            return Ok(vec![]);
        }
        let vetoed_phrases = self.collect_vetoed_phrases();
        let phrases = self
            .corpus
            .phrases
            .iter()
            .filter(|(text, _)| !vetoed_phrases.contains(text));
        let (texts, embeddings): (Vec<_>, Vec<_>) =
            phrases.map(|(text, embedding)| (text, embedding)).unzip();
        let inputs = centre_embeddings(&cases);
        let mut selector = PhraseSelector::new(embeddings, &inputs);
        let mut contrasts = vec![];
        for targets in list_targets(&cases, &inputs, &self.branch.data.stats.estimate.probs) {
            self.handle.checkpoint()?;
            if let Some(lists) = selector.select_phrases(&targets) {
                let lists =
                    lists.map(|list| list.iter().map(|&index| texts[index].clone()).collect());
                let mut contrast = self.build_contrast(lists);
                contrast.margin = self.fit_margin(&contrast, &cases)?;
                contrasts.push(contrast);
            }
        }
        Ok(contrasts)
    }

    pub fn fit_margin(&self, contrast: &PhraseContrast, cases: &[TextCase]) -> llm::Result<f64> {
        let embeddings: Vec<Embedding> = cases.iter().map(|case| case.embedding.clone()).collect();
        Ok(fit_margin(
            cases,
            &score_embeddings(self.encoder, contrast, &embeddings, self.handle)?,
        ))
    }

    /// Evaluates `test` with each side for the missing texts, or with the no side if none is missing.
    fn evaluate_missing_sides(&self, test: SplitTest) -> Result<Vec<ScoredCandidate>, LearnError> {
        let has_missing = self
            .branch
            .data
            .rows
            .iter()
            .any(|&row| self.corpus.get_embedding(row).is_none());
        let sides = &Side::BOTH[..1 + usize::from(has_missing)];
        sides
            .iter()
            .map(|&missing| {
                self.evaluate_test(&SplitTest {
                    missing,
                    ..test.clone()
                })
            })
            .collect()
    }

    /// Scores every working row, so that a later edit above the node needs no encoder.
    pub fn evaluate_test(&self, test: &SplitTest) -> Result<ScoredCandidate, LearnError> {
        let contrast = test
            .get_contrast()
            .expect("the search evaluates only similar tests");
        let scores =
            score_embeddings(self.encoder, contrast, &self.corpus.embeddings, self.handle)?;
        let scores = TreeEvent::Answered {
            feature: test.feature.clone(),
            question: contrast.format_score_key(),
            scores: self.corpus.rows.iter().copied().zip(scores).collect(),
        };
        let state = &self
            .branch
            .state
            .with_events(std::slice::from_ref(&scores))?;
        let branch = Branch {
            state,
            data: self.branch.data.clone(),
            ..*self.branch
        };
        let author = match branch.teacher.label_count {
            0 => Author::Model(contrast.encoder.clone()),
            _ => Author::Data,
        };
        Ok(ScoredCandidate {
            candidate: branch.evaluate_test(test).with_author(author),
            scores,
        })
    }
}

/// The sum of `vectors`, weighted by `weights`.
fn combine_vectors(vectors: &[impl AsRef<[f32]>], weights: &[f32]) -> Vec<f32> {
    let mut sums = vec![0.0; vectors[0].as_ref().len()];
    for (vector, weight) in vectors.iter().zip(weights) {
        sums.iter_mut()
            .zip(vector.as_ref())
            .for_each(|(sum, value)| *sum += weight * value);
    }
    sums
}

fn centre_embeddings(cases: &[TextCase]) -> Vec<Vec<f32>> {
    let embeddings: Vec<&[f32]> = cases.iter().map(|case| &case.embedding[..]).collect();
    let mean = combine_vectors(&embeddings, &vec![1.0 / cases.len() as f32; cases.len()]);
    embeddings
        .iter()
        .map(|embedding| combine_vectors(&[*embedding, &mean[..]], &[1.0, -1.0]))
        .collect()
}

/// Each of the likeliest classes against the rest and, with more than three classes, the two groups
/// of classes that the embeddings separate best.
fn list_targets(cases: &[TextCase], inputs: &[Vec<f32>], probs: &[f64]) -> Vec<Vec<f32>> {
    let get_class_targets = |class: usize| {
        cases
            .iter()
            .map(|case| case.targets[class] as f32)
            .collect()
    };
    let class_targets: Vec<Vec<f32>> = (0..probs.len()).map(get_class_targets).collect();
    let mut classes: Vec<usize> = (0..probs.len()).collect();
    classes.sort_by(|a, b| probs[*b].total_cmp(&probs[*a]));
    let class_limit = if probs.len() == 2 {
        1
    } else {
        MAX_SIMILAR_CLASSES
    };
    let mut targets: Vec<_> = classes
        .iter()
        .take(class_limit)
        .map(|&class| class_targets[class].clone())
        .collect();
    if probs.len() > 3 {
        let directions: Vec<_> = class_targets
            .iter()
            .map(|targets| combine_vectors(inputs, targets))
            .collect();
        let mut axis = directions[classes[0]].clone();
        let mut loadings = vec![];
        for _ in 0..POWER_ITERATION_COUNT {
            let length = compute_similarity(&axis, &axis).sqrt().max(1e-12);
            loadings = directions
                .iter()
                .map(|direction| compute_similarity(direction, &axis) / length)
                .collect();
            axis = combine_vectors(&directions, &loadings);
        }
        let memberships: Vec<f32> = loadings
            .iter()
            .map(|loading| f32::from(*loading > 0.0))
            .collect();
        targets.push(combine_vectors(&class_targets, &memberships));
    }
    targets
}
