//! Caches each text feature's embedded corpus and class scores.

use std::{collections::BTreeMap, sync::Arc};

use super::{class_scores::compute_class_scores, corpus::EmbeddedCorpus};
use crate::{
    data::RowIndex,
    learn::{
        binning::training_sample::TrainingSample, lru_cache::LruCache,
        teacher::text_scores::format_class_score_key,
    },
    llm::{self, TextEncoder},
    questions::round_score,
    task::{ClassId, Task},
    tree::{TreeEvent, TreeState},
    util::job_handle::JobHandle,
};

/// The task, the encoder's name and the feature.
type CorpusKey = (Task, String, String);

#[derive(Default)]
pub struct TextCache {
    corpora: LruCache<CorpusKey, EmbeddedCorpus>,
    class_scores: LruCache<(CorpusKey, BTreeMap<RowIndex, ClassId>), Vec<TreeEvent>>,
}

fn build_corpus_key(state: &TreeState, encoder: &TextEncoder, feature: &str) -> CorpusKey {
    (
        state.get_task().clone(),
        encoder.get_name().into(),
        feature.into(),
    )
}

impl TextCache {
    pub fn get_or_embed_corpus(
        &self,
        sample: &TrainingSample,
        state: &TreeState,
        encoder: &TextEncoder,
        feature: &str,
        handle: &JobHandle,
    ) -> llm::Result<Arc<EmbeddedCorpus>> {
        self.corpora
            .get_or_try_insert_with(build_corpus_key(state, encoder, feature), || {
                EmbeddedCorpus::new(encoder, state.get_task(), sample, feature, handle)
            })
    }

    /// One event for each class, with its scores for the sampled rows.
    pub fn get_or_score_classes(
        &self,
        sample: &TrainingSample,
        state: &TreeState,
        encoder: &TextEncoder,
        feature: &str,
        handle: &JobHandle,
    ) -> llm::Result<Arc<Vec<TreeEvent>>> {
        let corpus = self.get_or_embed_corpus(sample, state, encoder, feature, handle)?;
        let key = (
            build_corpus_key(state, encoder, feature),
            state.get_manual_labels().clone(),
        );
        Ok(self.class_scores.get_or_insert_with(key, || {
            let scores = compute_class_scores(&corpus, sample, state);
            let build_event = |class| TreeEvent::Answered {
                feature: feature.into(),
                question: format_class_score_key(class),
                scores: std::iter::zip(&corpus.rows, scores.iter_column(class))
                    .filter(|(row, _)| sample.sampled_rows.binary_search(row).is_ok())
                    .map(|(&row, score)| (row, Some(round_score(score))))
                    .collect(),
            };
            (0..sample.class_count).map(build_event).collect()
        }))
    }
}
