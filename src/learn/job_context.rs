//! The resources of a background learning job.

use std::sync::Arc;

use super::hyperparameters::MAX_STORED_CANDIDATES;
use crate::{
    llm::{LlmClient, TextEncoder},
    tree::{Candidate, NodeId, TreeEvent},
    util::job_handle::JobHandle,
};

/// The model client, job handle and event callback of a background job.
pub struct JobContext {
    pub client: Option<Arc<LlmClient>>,
    pub handle: JobHandle,
    pub on_event: Box<dyn Fn(TreeEvent) + Send + Sync>,
}

impl JobContext {
    pub(super) fn get_encoder(&self) -> Option<&TextEncoder> {
        Some(self.client.as_ref()?.get_encoder()?)
    }

    pub(super) fn report_candidates(&self, node: NodeId, candidates: &[Candidate]) {
        let candidates = candidates
            .iter()
            .take(MAX_STORED_CANDIDATES)
            .cloned()
            .collect();
        (self.on_event)(TreeEvent::Candidates { node, candidates });
    }
}
