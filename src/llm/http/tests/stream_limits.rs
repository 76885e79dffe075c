//! A server whose stream never ends.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use crate::{
    llm::{
        GenerateRequest, LlmClient, LlmError, LlmSettings,
        http::{
            HttpBackend,
            endpoint::Provider,
            native_api::NativeApi,
            request::{MAX_BYTES_PER_TOKEN, TEXT_LENGTH_MARGIN},
        },
        tests::make_user_prompt,
    },
    util::job_handle::JobHandle,
};

/// Starts a server that repeats `event` as HTTP chunks for two connections, until each is closed.
fn start_endless_server(event: &'static str) -> LlmSettings {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = LlmSettings {
        base_url: Some(format!("http://{}", listener.local_addr().unwrap())),
        use_disk_cache: false,
        ..LlmSettings::default()
    };
    std::thread::spawn(move || {
        for mut connection in listener.incoming().take(2).flatten() {
            assert!(connection.read(&mut [0; 4096]).unwrap() > 0);
            let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
            let chunks = format!("{:x}\r\n{event}\r\n", event.len()).repeat(100);
            connection.write_all(head.as_bytes()).unwrap();
            while connection.write_all(chunks.as_bytes()).is_ok() {}
        }
    });
    settings
}

fn create_client(settings: LlmSettings) -> LlmClient {
    let backend = HttpBackend::new(Provider::OpenAi, "m", &settings, None).unwrap();
    LlmClient::with_backend(Arc::new(backend), &settings)
}

#[test]
fn an_endless_reply_is_aborted_with_linear_work() {
    let client = create_client(start_endless_server(
        "data: {\"choices\":[{\"delta\":{\"content\":\"ab\"}}]}\n\n",
    ));
    let mut processed_byte_count = 0;
    let result = client.generate(
        &GenerateRequest::new(make_user_prompt("?"), 50),
        &JobHandle::default(),
        &mut |text| {
            processed_byte_count += text.len();
        },
    );
    assert!(
        matches!(&result, Err(LlmError::Unavailable(message)) if message.contains("past the limit of 50 tokens")),
        "{result:?}"
    );
    // In each of two attempts, the reported lengths form a geometric series with ratio 32/33.
    let max_text_length = 50 * MAX_BYTES_PER_TOKEN + TEXT_LENGTH_MARGIN;
    assert!(processed_byte_count <= 2 * 33 * max_text_length);
}

#[test]
fn endless_keep_alive_lines_are_aborted() {
    let client = create_client(start_endless_server(":\n:\n:\n:\n:\n:\n:\n:\n"));
    let message = client
        .check_connection(&JobHandle::default())
        .unwrap_err()
        .to_string();
    assert!(message.contains("more than 100000 chunks"), "{message}");
}

#[test]
fn an_endless_reply_to_a_lookup_is_cut_off() {
    let settings = start_endless_server(" ".repeat(4096).leak());
    let backend = HttpBackend::new(Provider::OpenAi, "m", &settings, None).unwrap();
    let api = NativeApi {
        client: &backend.client,
        endpoint: &backend.endpoint,
        provider: backend.provider,
        handle: &JobHandle::default(),
    };
    let (status, body) = api.send_get("version").unwrap().unwrap();
    assert!(status.is_success() && body.is_null());
}
