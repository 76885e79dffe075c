//! Spreads per-feature work over the thread pool when the table is large, and pairs of fits over
//! two threads.

use rayon::prelude::*;

/// Model inference may occupy the thread pool, so work on fewer rows stays on its own thread.
const MIN_PARALLEL_ROWS: usize = 50_000;
/// With this many features the work is large however few the rows are.
const MIN_PARALLEL_FEATURES: usize = 64;

/// `map` applied to each of `features`, in order. Each call makes a pass over `row_count` rows.
pub fn map_features<F: Sync, T: Send>(
    features: &[F],
    row_count: usize,
    map: impl Fn(&F) -> T + Send + Sync,
) -> Vec<T> {
    match row_count < MIN_PARALLEL_ROWS && features.len() < MIN_PARALLEL_FEATURES {
        true => features.iter().map(map).collect(),
        false => features.par_iter().map(map).collect(),
    }
}

/// Runs `second` on a thread of its own, since the pool may be busy, while this one runs `first`.
pub fn run_concurrently<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    std::thread::scope(|scope| {
        let handle = scope.spawn(second);
        (
            first(),
            handle
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    })
}
