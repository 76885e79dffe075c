//! Locks that stay usable after a panic in another job.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex` even if another thread panicked while holding it.
pub fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
