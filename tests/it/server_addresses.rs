//! Server addresses, proxies and CA stores from the environment. Every connection is to loopback.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use serde_json::json;
use tokio::runtime::Runtime;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::support::TestEnv;

const ADDRESS_VARIABLES: [(&str, &str, &str); 3] = [
    ("ollama", "OLLAMA_HOST", "/v1/chat/completions"),
    ("openai", "OPENAI_BASE_URL", "/v1/chat/completions"),
    ("anthropic", "ANTHROPIC_BASE_URL", "/v1/messages"),
];
/// A reserved name that never resolves. Only the mock proxy receives it.
const REMOTE_URL: &str = "http://models.invalid";

/// A server that rejects every request, which stops a job at its first call.
struct RejectingServer {
    server: MockServer,
    runtime: Runtime,
    env: TestEnv,
}

impl RejectingServer {
    fn start() -> RejectingServer {
        let runtime = Runtime::new().unwrap();
        let server = runtime.block_on(MockServer::builder().start());
        let response =
            ResponseTemplate::new(402).set_body_json(json!({ "error": "mock rejection" }));
        runtime.block_on(Mock::given(any()).respond_with(response).mount(&server));
        RejectingServer {
            server,
            runtime,
            env: TestEnv::new(),
        }
    }

    fn build_grow_command(&self, options: &str) -> Command {
        let mut command = self
            .env
            .build_command(&format!("grow {options} -o s.espalier"));
        for variable in ["all_proxy", "http_proxy", "no_proxy"] {
            command
                .env_remove(variable)
                .env_remove(variable.to_uppercase());
        }
        command
            .env("OPENAI_API_KEY", "")
            .env("ANTHROPIC_API_KEY", "");
        command
    }

    fn get_requests(&self) -> Vec<Request> {
        self.runtime
            .block_on(self.server.received_requests())
            .unwrap()
    }
}

fn assert_stderr_contains(command: &mut Command, expected: &str) {
    let stderr = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(stderr.contains(expected), "{stderr}");
}

/// Starts a SOCKS5 proxy that connects every request for a host name to `target`.
fn start_socks_proxy(target: SocketAddr) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5h://{}", listener.local_addr().unwrap());
    let serve_client = move |client: TcpStream| -> std::io::Result<u64> {
        let read_bytes = |count: usize| {
            let mut bytes = vec![0; count];
            (&client).read_exact(&mut bytes).map(|()| bytes)
        };
        let method_count = read_bytes(2)?[1];
        read_bytes(method_count.into())?;
        (&client).write_all(&[5, 0])?;
        let host_length = read_bytes(5)?[4];
        read_bytes(usize::from(host_length) + size_of::<u16>())?;
        (&client).write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        let server = TcpStream::connect(target)?;
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &server, &mut &client));
            std::io::copy(&mut &client, &mut &server)
        })
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            std::thread::spawn(move || serve_client(client));
        }
    });
    url
}

#[test]
fn a_variable_sets_the_address_of_its_provider_and_http_needs_no_ca_store() {
    for (provider, variable, expected_path) in ADDRESS_VARIABLES {
        let mock = RejectingServer::start();
        let mut command =
            mock.build_grow_command(&format!("clinic.csv --target outcome --model {provider}:m"));
        command
            .env(variable, mock.server.uri())
            .env("SSL_CERT_FILE", mock.env.get_path("absent.pem"))
            .env("SSL_CERT_DIR", mock.env.get_path("absent"));
        assert_stderr_contains(&mut command, "mock rejection");
        assert_eq!(
            mock.get_requests().last().unwrap().url.path(),
            expected_path
        );
    }
}

#[test]
fn a_variable_selects_no_model() {
    let mock = RejectingServer::start();
    let mut command = mock.build_grow_command("clinic.csv --target outcome");
    command
        .envs(ADDRESS_VARIABLES.map(|(_, variable, _)| (variable, mock.server.uri())))
        .env("HF_ENDPOINT", format!("{}/hub", mock.server.uri()));
    assert_stderr_contains(&mut command, "downloading the model");
    assert!(
        mock.get_requests()
            .iter()
            .all(|request| request.url.path().starts_with("/hub/"))
    );
}

#[test]
fn an_invalid_variable_is_reported_unless_base_url_overrides_it() {
    for has_base_url in [false, true] {
        let mock = RejectingServer::start();
        let mut command = mock.build_grow_command("clinic.csv --target outcome --model openai:m");
        command.env("OPENAI_BASE_URL", "not a URL");
        if has_base_url {
            assert_stderr_contains(
                command.args(["--base-url", &mock.server.uri()]),
                "mock rejection",
            );
        } else {
            assert_stderr_contains(&mut command, "OPENAI_BASE_URL is not an http");
        }
    }
}

#[test]
fn rows_reach_a_remote_address_through_a_socks_proxy_only_with_consent() {
    let rows: String = (0..40).map(|index| {
        let (symptom, outcome) = [("a dry cough", "ill"), ("no complaint", "well")][index % 2];
        format!("The patient has had {symptom} for the last {index} days and came to the clinic,{outcome}\n")
    }).collect();
    for (provider, variable, _) in ADDRESS_VARIABLES {
        for (option, expected) in [
            ("", "rows of your data to models.invalid"),
            ("--send-rows", "mock rejection"),
        ] {
            let mock = RejectingServer::start();
            mock.env
                .write_file("notes.csv", format!("note,outcome\n{rows}").as_str());
            let mut command = mock.build_grow_command(&format!(
                "notes.csv --target outcome --tests question --model {provider}:m {option}"
            ));
            command
                .env(variable, REMOTE_URL)
                .env("ALL_PROXY", start_socks_proxy(*mock.server.address()));
            assert_stderr_contains(&mut command, expected);
            assert_eq!(mock.get_requests().is_empty(), option.is_empty());
        }
    }
}
