//! A dataset with the cached results that the learning algorithms share.

use std::sync::Arc;

use super::{
    binning::{
        synthetic_rows::collect_stated_distributions,
        training_sample::{SampleInputs, TrainingSample},
    },
    fold_fits::{FoldFits, FoldInputs},
    lru_cache::LruCache,
    rule_selection::cache::RulePathCache,
    size::curve::{SizeCurve, SizeCurveInputs},
    teacher::model::{TeacherInputs, TeacherModel},
    text_model::{cache::TextCache, corpus::EmbeddedCorpus},
};
use crate::{
    data::Dataset,
    llm::{self, TextEncoder},
    questions::AnswerCache,
    tree::TreeEvent,
    tree::TreeState,
    util::job_handle::JobHandle,
};

pub struct Learner {
    data: Option<Arc<Dataset>>,
    sample_cache: LruCache<SampleInputs, TrainingSample>,
    teacher_cache: LruCache<TeacherInputs, TeacherModel>,
    pub(super) size_curve_cache: LruCache<SizeCurveInputs, Option<SizeCurve>>,
    text_cache: TextCache,
    pub(super) answer_cache: AnswerCache,
    pub(super) rule_path_cache: RulePathCache,
    pub(super) fold_cache: LruCache<FoldInputs, FoldFits>,
}

impl Learner {
    /// If `data` is `None`, the learner uses synthetic rows sampled from the task's ranges.
    pub fn new(data: Option<Arc<Dataset>>) -> Learner {
        Learner {
            data,
            sample_cache: LruCache::default(),
            teacher_cache: LruCache::default(),
            size_curve_cache: LruCache::default(),
            text_cache: TextCache::default(),
            answer_cache: AnswerCache::default(),
            rule_path_cache: RulePathCache::default(),
            fold_cache: LruCache::default(),
        }
    }

    pub fn get_dataset(&self) -> Option<&Arc<Dataset>> {
        self.data.as_ref()
    }

    /// Fits and caches the teacher model, after which every method that makes no model call is
    /// fast.
    pub fn warm_cache(&self, state: &TreeState) {
        self.get_or_fit_teacher(state);
    }

    /// Whether the teacher model for `state` is cached.
    pub fn is_cache_warm(&self, state: &TreeState) -> bool {
        self.teacher_cache
            .get(&TeacherInputs::from_state(state))
            .is_some()
    }

    /// The training sample for `state`, if it is cached.
    pub(super) fn get_cached_sample(&self, state: &TreeState) -> Option<Arc<TrainingSample>> {
        self.sample_cache.get(&self.get_sample_inputs(state))
    }

    pub(super) fn get_training_sample(&self, state: &TreeState) -> Arc<TrainingSample> {
        let inputs = self.get_sample_inputs(state);
        self.sample_cache.get_or_insert_with(inputs.clone(), || {
            TrainingSample::new(self.data.clone(), &inputs)
        })
    }

    fn get_sample_inputs(&self, state: &TreeState) -> SampleInputs {
        SampleInputs {
            task: state.get_task().clone(),
            seed: state.get_options().seed,
            distributions: match self.data {
                Some(_) => Default::default(),
                None => collect_stated_distributions(state),
            },
        }
    }

    pub(super) fn get_or_embed_corpus(
        &self,
        state: &TreeState,
        encoder: &TextEncoder,
        feature: &str,
        handle: &JobHandle,
    ) -> llm::Result<Arc<EmbeddedCorpus>> {
        let sample = self.get_training_sample(state);
        self.text_cache
            .get_or_embed_corpus(&sample, state, encoder, feature, handle)
    }

    /// The events that record the text model's scores of `feature`.
    pub(super) fn get_or_score_classes(
        &self,
        state: &TreeState,
        encoder: &TextEncoder,
        feature: &str,
        handle: &JobHandle,
    ) -> llm::Result<Arc<Vec<TreeEvent>>> {
        let sample = self.get_training_sample(state);
        self.text_cache
            .get_or_score_classes(&sample, state, encoder, feature, handle)
    }

    pub(super) fn get_or_fit_teacher(&self, state: &TreeState) -> Arc<TeacherModel> {
        self.teacher_cache
            .get_or_insert_with(TeacherInputs::from_state(state), || {
                TeacherModel::new(self.get_training_sample(state), state)
            })
    }
}
