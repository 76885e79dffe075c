//! The call budget. Calls are reserved atomically before they are made, so concurrent callers
//! cannot exceed the limit.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::llm::{LlmError, Result};

pub struct CallBudget {
    initial_limit: OnceLock<u64>,
    limit: AtomicU64,
    used: AtomicU64,
}

impl CallBudget {
    pub fn new(initial_limit: Option<u64>) -> CallBudget {
        CallBudget {
            initial_limit: initial_limit.map(OnceLock::from).unwrap_or_default(),
            limit: AtomicU64::new(initial_limit.unwrap_or(u64::MAX)),
            used: AtomicU64::new(0),
        }
    }

    /// Reserves up to `requested` calls and returns the number reserved. Fails if the budget is
    /// exhausted.
    pub fn reserve_calls(&self, requested: usize) -> Result<usize> {
        let limit = self.limit.load(SeqCst);
        let grant = |used: u64| limit.saturating_sub(used).min(requested as u64);
        self.used
            .try_update(SeqCst, SeqCst, |used| {
                (used < limit).then(|| used + grant(used))
            })
            .map(|used| grant(used) as usize)
            .map_err(|_| LlmError::BudgetExhausted { limit })
    }

    /// Limits the calls to `limit` in total, unless a limit is already set.
    pub fn set_default_limit(&self, limit: u64) {
        if self.initial_limit.set(limit).is_ok() {
            self.limit.store(limit, SeqCst);
        }
    }

    pub fn raise_limit(&self) {
        if let Some(initial_limit) = self.initial_limit.get().copied() {
            self.limit.update(SeqCst, SeqCst, |limit| {
                limit.saturating_add(initial_limit.max(1))
            });
        }
    }
}
