//! The in-process back end: a quantised Llama-style model on the CPU.

pub mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod chat_template;
mod constraint;
mod download;
mod engine;
mod gguf_file;
mod gguf_metadata;
mod hub;
mod llama;
pub mod manifest;
mod matrix;
mod model_config;
pub mod model_source;
mod prefix_cache;
pub mod qkv_transform;
pub mod quantise;
mod sampler;
mod tensor_names;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::Duration;

use super::{
    Backend, BackendProfile, Capabilities, GenerateRequest, Result, ScoreRequest, TokenUsage,
};
use crate::util::job_handle::JobHandle;
use engine::{InferenceEngine, MAX_CONTEXT_TOKENS};
use model_source::ModelSource;

/// Part of the cache key. Change it whenever the numerics change a score, to invalidate cached
/// replies.
const NUMERICS_VERSION: &str = "q4k-kv8-2";

pub struct EmbeddedBackend {
    source: ModelSource,
    /// Set once no download is needed, so that the scheduler does not parse the file repeatedly.
    is_available_locally: AtomicBool,
    engine: Mutex<Option<Arc<InferenceEngine>>>,
}

impl EmbeddedBackend {
    /// `source` is a Hugging Face repository, a directory, or a GGUF file in either. `None` selects the default model.
    pub fn new(source: Option<&str>) -> Result<EmbeddedBackend> {
        Ok(EmbeddedBackend {
            source: ModelSource::new(source)?,
            is_available_locally: AtomicBool::new(false),
            engine: Mutex::default(),
        })
    }

    fn get_or_load_engine(&self, handle: &JobHandle) -> Result<Arc<InferenceEngine>> {
        // Poll instead of blocking: another job may hold the lock during a download, and this one
        // must remain cancellable.
        let mut guard = loop {
            match self.engine.try_lock() {
                Ok(guard) => break guard,
                Err(TryLockError::Poisoned(guard)) => break guard.into_inner(),
                Err(TryLockError::WouldBlock) => handle.sleep(Duration::from_millis(20))?,
            }
        };
        if let Some(engine) = &*guard {
            return Ok(engine.clone());
        }
        let engine = InferenceEngine::load(&self.source.ensure_gguf(handle)?)?;
        Ok(guard.insert(Arc::new(engine)).clone())
    }
}

impl Backend for EmbeddedBackend {
    fn get_profile(&self) -> BackendProfile {
        BackendProfile {
            identity: format!("{} {NUMERICS_VERSION}", self.source.get_identity()),
            capabilities: Capabilities::CPU_INFERENCE,
            max_batch_size: 16,
            context_tokens: MAX_CONTEXT_TOKENS,
            ..BackendProfile::from_name(&self.source.get_name())
        }
    }

    fn score(
        &self,
        probes: &[ScoreRequest],
        handle: &JobHandle,
        usage: &mut TokenUsage,
    ) -> Result<Vec<Vec<f64>>> {
        self.get_or_load_engine(handle)?
            .score(probes, handle, usage)
    }

    fn generate(
        &self,
        request: &GenerateRequest,
        handle: &JobHandle,
        usage: &mut TokenUsage,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<String> {
        self.get_or_load_engine(handle)?
            .generate(request, handle, usage, on_text)
    }

    fn get_pending_download_bytes(&self) -> Option<u64> {
        if self.is_available_locally.load(Ordering::Relaxed) {
            return None;
        }
        let byte_count = self.source.get_pending_download_bytes();
        self.is_available_locally
            .store(byte_count.is_none(), Ordering::Relaxed);
        byte_count
    }

    fn prepare(&self, handle: &JobHandle) -> Result<()> {
        self.get_or_load_engine(handle).map(drop)
    }
}
