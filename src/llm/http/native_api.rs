//! Requests to Ollama's native API, for what its OpenAI-compatible API does not report.

use std::time::Duration;

use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;

use super::{
    endpoint::{Endpoint, Provider},
    stream::MAX_RESPONSE_BYTES,
};
use crate::{
    llm::{Result, net},
    util::job_handle::JobHandle,
};

pub const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);

/// A body that is not JSON within the size limit is `null`.
type JsonResponse = reqwest::Result<(StatusCode, Value)>;

pub struct NativeApi<'a> {
    pub client: &'a Client,
    pub endpoint: &'a Endpoint,
    pub provider: Provider,
    pub handle: &'a JobHandle,
}

impl NativeApi<'_> {
    pub fn send_get(&self, route: &str) -> Result<JsonResponse> {
        let request = self.client.get(self.endpoint.get_native_api_url(route));
        self.send_request(request.timeout(LOOKUP_TIMEOUT))
    }

    pub fn send_post(&self, route: &str, body: &Value, timeout: Duration) -> Result<JsonResponse> {
        let request = self.client.post(self.endpoint.get_native_api_url(route));
        self.send_request(request.json(body).timeout(timeout))
    }

    fn send_request(&self, request: RequestBuilder) -> Result<JsonResponse> {
        let request = self.endpoint.add_credentials(request, self.provider);
        net::block_on_cancellable(self.handle, async {
            let (mut response, mut body) = (request.send().await?, vec![]);
            while body.len() <= MAX_RESPONSE_BYTES
                && let Some(chunk) = response.chunk().await?
            {
                body.extend_from_slice(&chunk);
            }
            Ok((
                response.status(),
                serde_json::from_slice(&body).unwrap_or_default(),
            ))
        })
    }
}
