//! The guard that keeps rows on this machine until the user consents to sending them.

use std::sync::atomic::Ordering;

use backon::BackoffBuilder;

use crate::{
    llm::{DEFAULT_REMOTE_CALL_LIMIT, LlmClient, LlmError, Prompt, Result, net},
    util::job_handle::JobHandle,
};

/// Retries of an inconclusive remote-host lookup, after which the model counts as remote.
const LOOKUP_RETRY_COUNT: usize = 3;

impl LlmClient {
    /// Like [`LlmClient::get_remote_host`], but also queries a local server for whether it forwards
    /// prompts. If the query is inconclusive, returns a description of the unknown destination.
    pub fn resolve_remote_host(&self, handle: &JobHandle) -> Result<Option<String>> {
        if let Some(host) = self.get_remote_host() {
            return Ok(Some(host.into()));
        }
        let mut delays = net::create_backoff(LOOKUP_RETRY_COUNT).build();
        loop {
            match (self.backend.find_relay_host(handle), delays.next()) {
                (Ok(Some(host)), _) => {
                    self.budget.set_default_limit(DEFAULT_REMOTE_CALL_LIMIT);
                    return Ok(Some(self.relay_host.get_or_init(|| host).clone()));
                }
                (Err(LlmError::Transient { .. }), Some(delay)) => handle.sleep(delay)?,
                (Err(LlmError::Transient { cause, .. }), None) => {
                    return Ok(Some(format!("a server that may forward prompts ({cause})")));
                }
                (result, _) => return result,
            }
        }
    }

    /// Whether a prompt with row data would be sent without asking the user.
    pub fn may_send_rows(&self, handle: &JobHandle) -> Result<bool> {
        Ok(self.send_rows.load(Ordering::Relaxed) || self.resolve_remote_host(handle)?.is_none())
    }

    pub(super) fn check_row_consent(&self, prompt: &Prompt, handle: &JobHandle) -> Result<()> {
        if !prompt.contains_row_data() || self.send_rows.load(Ordering::Relaxed) {
            return Ok(());
        }
        match self.resolve_remote_host(handle)? {
            Some(host) => Err(LlmError::RowsNotAllowed {
                host,
                sample: prompt.user.clone(),
            }),
            None => Ok(()),
        }
    }
}
