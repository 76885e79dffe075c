//! Blocking, cancellable network I/O on a lazily created tokio runtime.

use std::sync::LazyLock;
use std::time::Duration;

use backon::ExponentialBuilder;
use reqwest::{Client, ClientBuilder};
use tokio::runtime::{Builder, Runtime};

use super::{LlmError, Result};
use crate::util::job_handle::JobHandle;

/// The interval between cancellation checks.
const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(25);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build();
    runtime.expect("the system can start a thread")
});

/// Builds an HTTP client for `url`, with a 15 s connect timeout and `read_timeout`. Proxies come from
/// the environment.
pub fn build_client(
    url: &str,
    read_timeout: Duration,
    configure: impl Fn(ClientBuilder) -> ClientBuilder,
) -> reqwest::Result<Client> {
    let create_builder = || {
        configure(Client::builder())
            .user_agent(concat!("espalier/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(read_timeout)
    };
    match create_builder().build() {
        // The system has no CA store. Plain http needs one only for a TLS proxy or a redirect.
        Err(_) if url.starts_with("http://") => create_builder().tls_certs_only([]).build(),
        result => result,
    }
}

/// Returns `retry_count` delays that double from 0.25 s to 8 s, with jitter.
pub fn create_backoff(retry_count: usize) -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(8))
        .with_max_times(retry_count)
        .with_jitter()
}

/// Runs `future` to completion. On cancellation it is dropped, which closes its connection.
pub fn block_on_cancellable<T>(
    handle: &JobHandle,
    future: impl IntoFuture<Output = T>,
) -> Result<T> {
    RUNTIME.block_on(async {
        let mut future = std::pin::pin!(future.into_future());
        while !handle.is_cancelled() {
            if let Ok(output) = tokio::time::timeout(CANCEL_POLL_INTERVAL, &mut future).await {
                return Ok(output);
            }
        }
        Err(LlmError::Cancelled)
    })
}

/// The message of the innermost error in the source chain, which is the most specific.
pub fn format_root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    });
    causes.last().map(ToString::to_string).unwrap_or_default()
}
