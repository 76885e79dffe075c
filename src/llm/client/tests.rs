//! Tests of the cache, the budget and the row consent check, using a mock back end.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use super::*;
use crate::llm::{
    GenerateRequest, LlmError, LlmReply, RowQuote, ScoreRequest,
    cache_key::compute_cache_key,
    tests::{make_recording_handle, make_user_prompt},
};

/// Scores an answer by its length, replies with the attempt number, and fails once in every
/// `failure_period` calls.
struct MockBackend {
    profile: BackendProfile,
    call_count: AtomicU64,
    failure_period: u64,
}

impl MockBackend {
    fn record_attempt(&self) -> Result<()> {
        match (self.call_count.fetch_add(1, Ordering::SeqCst) + 1) % self.failure_period {
            0 => Err(LlmError::Transient {
                cause: "busy".into(),
                retry_after: Some(Duration::ZERO),
            }),
            _ => Ok(()),
        }
    }
}

impl Backend for MockBackend {
    fn get_profile(&self) -> BackendProfile {
        self.profile.clone()
    }

    fn score(
        &self,
        probes: &[ScoreRequest],
        _: &JobHandle,
        _: &mut TokenUsage,
    ) -> Result<Vec<Vec<f64>>> {
        self.record_attempt()?;
        Ok(probes
            .iter()
            .map(|probe| {
                probe
                    .answers
                    .iter()
                    .map(|answer| answer.len() as f64)
                    .collect()
            })
            .collect())
    }

    fn generate(
        &self,
        request: &GenerateRequest,
        _: &JobHandle,
        _: &mut TokenUsage,
        _: &mut dyn FnMut(&str),
    ) -> Result<String> {
        self.record_attempt().map(|()| request.attempt.to_string())
    }
}

fn make_mock_client(
    profile: BackendProfile,
    failure_period: u64,
    max_calls: Option<u64>,
) -> (LlmClient, Arc<MockBackend>) {
    let backend = Arc::new(MockBackend {
        profile,
        call_count: 0.into(),
        failure_period,
    });
    let settings = LlmSettings {
        use_disk_cache: false,
        max_calls,
        ..LlmSettings::default()
    };
    (LlmClient::with_backend(backend.clone(), &settings), backend)
}

fn make_probes(count: usize) -> Vec<ScoreRequest> {
    (0..count)
        .map(|index| ScoreRequest::new(make_user_prompt("?"), ["x".repeat(index)]))
        .collect()
}

#[test]
fn enforces_budget_under_concurrency_and_retries() {
    let (client, backend) = make_mock_client(
        BackendProfile {
            concurrency: 8,
            ..BackendProfile::from_name("m")
        },
        13,
        Some(25),
    );
    let (handle, exchanges) = make_recording_handle();
    assert!(matches!(
        client.score(&make_probes(40), &handle),
        Err(LlmError::BudgetExhausted { limit: 25 })
    ));
    assert_eq!(backend.call_count.load(Ordering::SeqCst), 25);
    assert_eq!(
        exchanges
            .lock()
            .unwrap()
            .iter()
            .map(|exchange| exchange.usage.requests)
            .sum::<u64>(),
        25
    );

    client.extend_budget();
    let scores = client.score(&make_probes(40), &handle).unwrap();
    assert!(
        scores
            .iter()
            .zip(0..)
            .all(|(scores, index)| scores == &[f64::from(index)])
    );
    // 40 probes plus 3 transient failures: no successful call was repeated.
    assert_eq!(backend.call_count.load(Ordering::SeqCst), 43);
}

#[test]
fn seeded_cache_avoids_repeated_calls() {
    let (handle, exchanges) = make_recording_handle();
    let first = make_mock_client(BackendProfile::from_name("m"), 99, None)
        .0
        .score(&make_probes(3), &handle)
        .unwrap();
    let (resumed, backend) = make_mock_client(BackendProfile::from_name("m"), 99, Some(0));
    resumed.seed_cache(exchanges.lock().unwrap().iter());
    assert_eq!(resumed.score(&make_probes(3), &handle).unwrap(), first);
    assert_eq!(backend.call_count.load(Ordering::SeqCst), 0);
}

#[test]
fn caches_only_accepted_replies() {
    let (client, backend) = make_mock_client(BackendProfile::from_name("m"), 99, None);
    let request = GenerateRequest::new(make_user_prompt("?"), 9);
    let generate_expecting = |expected: &str| {
        let parse = |text: &str| {
            if text == expected {
                Ok(())
            } else {
                Err("wrong".to_owned())
            }
        };
        client.generate_parsed(&request, &JobHandle::default(), &mut |_| {}, parse)
    };
    generate_expecting("2")
        .and_then(|()| generate_expecting("2"))
        .unwrap();
    assert_eq!(backend.call_count.load(Ordering::SeqCst), 3);
    assert!(
        matches!(generate_expecting("never"), Err(LlmError::InvalidReply(reason)) if reason == "wrong")
    );
}

#[test]
fn row_data_requires_consent_and_is_redacted() {
    let (client, backend) = make_mock_client(
        BackendProfile {
            remote_host: Some("far.example".into()),
            ..BackendProfile::from_name("m")
        },
        99,
        None,
    );
    let quote = RowQuote {
        row: 4,
        feature: None,
        text: "Ann has a cough".into(),
    };
    let request = GenerateRequest::new(
        make_user_prompt("Is it so that Ann has a cough?").with_quotes(vec![quote]),
        9,
    );
    let (handle, exchanges) = make_recording_handle();
    let result = client.generate(&request, &handle, &mut |_| {});
    assert!(
        matches!(result, Err(LlmError::RowsNotAllowed { sample, .. }) if sample.contains("Ann"))
    );
    let phrases = [ScoreRequest::new(
        make_user_prompt("cough").with_row_data(),
        ["Yes"],
    )];
    assert!(matches!(
        client.score(&phrases, &handle),
        Err(LlmError::RowsNotAllowed { .. })
    ));
    assert_eq!(backend.call_count.load(Ordering::SeqCst), 0);

    client.allow_sending_rows();
    client.generate(&request, &handle, &mut |_| {}).unwrap();
    assert_eq!(
        exchanges.lock().unwrap()[0].prompt.user,
        "Is it so that ⟦row 5⟧?"
    );
}

#[test]
fn disk_cache_is_shared_between_instances() {
    let directory = tempfile::tempdir().unwrap();
    let open_cache = || ReplyCache::new(Some(directory.path().into()));
    let (success_key, failure_key) = (compute_cache_key("a"), compute_cache_key("b"));
    open_cache().insert(&success_key, &LlmReply::Scores(vec![0.1, -2.0]));
    open_cache().insert(&failure_key, &LlmReply::Failed("busy".into()));
    assert_eq!(
        (
            open_cache().get(&success_key),
            open_cache().get(&failure_key)
        ),
        (Some(LlmReply::Scores(vec![0.1, -2.0])), None)
    );
}
