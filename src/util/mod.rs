//! Utilities that depend on no other module.

pub mod atomic_file;
pub mod directories;
pub mod file_sync;
pub mod isolation;
pub mod job_handle;
pub mod math;
pub mod partition;
pub mod signals;
pub mod simd;
pub mod sync;
pub mod text;
pub mod thread_pool;
