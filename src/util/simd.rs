//! Runs loops with the widest vector instructions that the processor has.

/// `kernel` and the functions that it calls must be `#[inline(always)]`. The `FnOnce` bound matters:
/// a closure of another kind is called through a shim, which is compiled without those instructions.
#[inline(always)]
pub fn run_vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(kernel)
}
