//! Thread pools for long jobs.

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

/// A pool with a thread for each core. On Linux, where a thread has a priority of its own, they
/// yield to the screen's thread.
pub fn build_background_pool() -> Result<ThreadPool, ThreadPoolBuildError> {
    let lower_priority = |_| {
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(10);
    };
    ThreadPoolBuilder::new()
        .start_handler(lower_priority)
        .build()
}
