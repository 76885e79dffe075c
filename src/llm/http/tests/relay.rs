//! Rows reach a loopback server only if it runs the model locally, or with consent.

use std::sync::Arc;

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::{get_received_requests, make_success_response};
use crate::{
    llm::{
        GenerateRequest, LlmClient, LlmError, LlmSettings, Result,
        http::{HttpBackend, endpoint::Provider},
        net,
        tests::make_user_prompt,
    },
    util::job_handle::JobHandle,
};

pub fn create_response(status: u16, body: Value) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

/// Starts a server with a chat route and the given `/api` routes; others are 404.
pub fn start_server(
    provider: Provider,
    name: &str,
    routes: &[(&str, ResponseTemplate)],
) -> (LlmClient, MockServer) {
    let server = net::block_on_cancellable(&JobHandle::default(), async {
        let server = MockServer::builder().start().await;
        for (route, response) in routes
            .iter()
            .chain([&("/v1/chat/completions", make_success_response())])
        {
            Mock::given(path(*route))
                .respond_with(response.clone())
                .mount(&server)
                .await;
        }
        server
    })
    .unwrap();
    let settings = LlmSettings {
        base_url: Some(server.uri()),
        use_disk_cache: false,
        ..LlmSettings::default()
    };
    let backend = HttpBackend::new(provider, name, &settings, None).unwrap();
    (
        LlmClient::with_backend(Arc::new(backend), &settings),
        server,
    )
}

fn send_row(client: &LlmClient, text: &str) -> Result<String> {
    let request = GenerateRequest::new(make_user_prompt(text).with_row_data(), 9);
    client.generate(&request, &JobHandle::default(), &mut |_| {})
}

/// Asserts that a row is withheld, and returns the host that consent is requested for.
fn assert_row_is_withheld(client: &LlmClient, server: &MockServer) -> String {
    let result = send_row(client, "a cough");
    assert!(
        get_received_requests(server)
            .iter()
            .all(|request| request.url.path().starts_with("/api/"))
    );
    match result {
        Err(LlmError::RowsNotAllowed { host, .. }) => host,
        other => panic!("expected a request for consent, got {other:?}"),
    }
}

#[test]
fn a_derived_cloud_model_needs_consent_through_every_provider() {
    let body = json!({ "remote_host": "https://cloud.example:443", "remote_model": "large" });
    let routes = [("/api/show", create_response(200, body))];
    for provider in [Provider::Anthropic, Provider::OpenAi, Provider::Ollama] {
        let (client, server) = start_server(provider, "derived", &routes);
        assert_eq!(assert_row_is_withheld(&client, &server), "cloud.example");
        assert_eq!(
            get_received_requests(&server)[0]
                .body_json::<Value>()
                .unwrap(),
            json!({ "model": "derived" })
        );
        assert_eq!(client.get_remote_host(), Some("cloud.example"));
        if provider != Provider::Anthropic {
            client.allow_sending_rows();
            send_row(&client, "a cough").unwrap();
        }
    }
}

#[test]
fn a_cloud_tag_needs_consent_in_any_letter_case() {
    for provider in [Provider::OpenAi, Provider::Ollama] {
        for name in ["large:CLOUD", "large:120b-Cloud", "large:120b-cloud"] {
            let (client, server) = start_server(provider, name, &[]);
            assert_eq!(assert_row_is_withheld(&client, &server), "ollama.com");
        }
    }
}

#[test]
fn an_inconclusive_lookup_needs_consent() {
    let version_route = (
        "/api/version",
        create_response(200, json!({ "version": "1.0.0" })),
    );
    let cases = [
        (Provider::Ollama, vec![]),
        (
            Provider::OpenAi,
            vec![("/api/show", ResponseTemplate::new(503))],
        ),
        (
            Provider::OpenAi,
            vec![("/api/show", ResponseTemplate::new(401)), version_route],
        ),
    ];
    // Concurrent, because each case waits for the retries of its lookup.
    std::thread::scope(|scope| {
        for (provider, routes) in &cases {
            scope.spawn(|| {
                let (client, server) = start_server(*provider, "m", routes);
                assert!(assert_row_is_withheld(&client, &server).contains("may forward"));
            });
        }
    });
}

#[test]
fn a_local_model_gets_rows_after_one_lookup() {
    let show_route = (
        "/api/show",
        create_response(200, json!({ "model_info": {} })),
    );
    for (provider, routes) in [
        (Provider::Ollama, vec![show_route]),
        (Provider::OpenAi, vec![]),
    ] {
        let (client, server) = start_server(provider, "m", &routes);
        send_row(&client, "a cough")
            .and_then(|_| send_row(&client, "a rash"))
            .unwrap();
        let is_lookup = |request: &wiremock::Request| request.url.path() == "/api/show";
        assert_eq!(
            get_received_requests(&server)
                .into_iter()
                .filter(is_lookup)
                .count(),
            1
        );
    }
}
