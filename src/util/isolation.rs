//! Runs a third-party decoder so that a damaged file cannot end the process.
//!
//! Decoders allocate the lengths that a file declares, and a failed allocation aborts. An allocator
//! may not unwind, so [`LimitedAllocator`] reports the request and parks the decoder's thread for good.

use std::{
    alloc::{GlobalAlloc, Layout},
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::{Once, mpsc},
    thread,
};

const THREAD_NAME: &str = "isolated decoder";
/// Smaller allocations are not checked, which keeps the thread-local lookup off the hot path.
const MIN_CHECKED_BYTES: usize = 1 << 20;

thread_local! {
    static MAX_ALLOCATION_BYTES: Cell<Option<usize>> = const { Cell::new(None) };
    static LIMIT_CALLBACK: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum IsolationError {
    #[error("it declares more data than a file of its size can hold")]
    AllocationLimit,
    #[error("its structure is invalid")]
    Panic,
}

/// Enforces the limit of [`run_isolated`], if it is the global allocator.
pub struct LimitedAllocator<A>(pub A);

#[inline(always)]
fn allocate_within_limit(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if size >= MIN_CHECKED_BYTES
        && let Some(limit) = MAX_ALLOCATION_BYTES.get()
    {
        let pointer = (size <= limit).then(allocate);
        return pointer
            .filter(|pointer| !pointer.is_null())
            .unwrap_or_else(|| abandon_thread());
    }
    allocate()
}

#[cold]
fn abandon_thread() -> ! {
    LIMIT_CALLBACK
        .take()
        .into_iter()
        .for_each(|notify| notify());
    loop {
        thread::park();
    }
}

// SAFETY: each call returns the inner allocator's result for the same arguments, or never returns.
unsafe impl<A: GlobalAlloc> GlobalAlloc for LimitedAllocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        allocate_within_limit(layout.size(), || unsafe { self.0.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        allocate_within_limit(layout.size(), || unsafe { self.0.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        allocate_within_limit(size, || unsafe { self.0.realloc(pointer, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { self.0.dealloc(pointer, layout) }
    }
}

fn silence_isolated_panics() {
    let previous_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic_info| {
        if thread::current().name() != Some(THREAD_NAME) {
            previous_hook(panic_info);
        }
    }));
}

/// Runs `decode` on a thread of its own. Fails if it panics, or if it requests more than
/// `max_allocation_bytes` at once. `decode` must hold no lock that another thread needs.
pub fn run_isolated<T: Send + 'static>(
    max_allocation_bytes: usize,
    decode: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<Result<T, IsolationError>> {
    static HOOK: Once = Once::new();
    HOOK.call_once(silence_isolated_panics);
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::Builder::new()
        .name(THREAD_NAME.into())
        .spawn(move || {
            let limit_sender = sender.clone();
            let notify = move || drop(limit_sender.send(Err(IsolationError::AllocationLimit)));
            LIMIT_CALLBACK.set(Some(Box::new(notify)));
            MAX_ALLOCATION_BYTES.set(Some(max_allocation_bytes));
            let result = panic::catch_unwind(AssertUnwindSafe(decode));
            drop(sender.send(result.map_err(|_| IsolationError::Panic)));
        })?;
    Ok(receiver.recv().unwrap_or(Err(IsolationError::Panic)))
}

#[cfg(test)]
mod tests {
    use std::{alloc::System, hint::black_box};

    use super::*;

    #[global_allocator]
    static ALLOCATOR: LimitedAllocator<System> = LimitedAllocator(System);

    #[test]
    fn a_large_allocation_or_a_panic_is_an_error() {
        let allocate = |size| run_isolated(2 << 20, move || black_box(vec![1_u8; size]).len());
        assert_eq!(allocate(2 << 20).unwrap(), Ok(2 << 20));
        assert_eq!(
            allocate(1 << 40).unwrap(),
            Err(IsolationError::AllocationLimit)
        );
        let result = run_isolated(0, || black_box(None::<u8>).unwrap());
        assert_eq!(result.unwrap(), Err(IsolationError::Panic));
    }
}
