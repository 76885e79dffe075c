//! Measures the embedded model's prompt and generation speed, in tokens a second.
//!
//! `cargo bench --bench throughput -- local:FILE.gguf` is comparable with
//! `llama-bench -m FILE.gguf -p 512 -n 64`.

use std::{env, sync::mpsc, time::Instant};

use anyhow::{Context, Result};
use espalier::{
    llm::{Exchange, GenerateRequest, LlmClient, LlmSettings, Prompt, TokenUsage},
    util::job_handle::{JobHandle, JobNotification},
};

const REPETITION_COUNT: usize = 2;

/// Returns the token counts and the elapsed seconds.
fn time_request(client: &LlmClient, user: String, max_tokens: u32) -> Result<(TokenUsage, f64)> {
    let (sender, receiver) = mpsc::channel();
    let handle = JobHandle::new(move |notification| {
        if let JobNotification::Record(record) = notification
            && let Ok(exchange) = record.downcast::<Exchange>()
        {
            _ = sender.send(exchange.usage);
        }
    });
    // A distinct system message stops the prefix cache from serving counted tokens.
    let prompt = Prompt {
        system: user.chars().take(2).collect(),
        user,
        ..Prompt::default()
    };
    let start = Instant::now();
    client.generate(
        &GenerateRequest::new(prompt, max_tokens),
        &handle,
        &mut |_| {},
    )?;
    Ok((receiver.try_recv()?, start.elapsed().as_secs_f64()))
}

fn main() -> Result<()> {
    let model = env::args().nth(1).context("name a model, as for --model")?;
    let client = LlmClient::from_settings(&LlmSettings {
        spec: model.parse()?,
        use_disk_cache: false,
        ..LlmSettings::default()
    })?;
    let client = client.context("the model must not be \"none\"")?;
    client.check_connection(&JobHandle::default())?;
    for repetition in 0..REPETITION_COUNT {
        let text = format!("{repetition}{}", " a tree grows here".repeat(120));
        let (usage, seconds) = time_request(&client, text, 1)?;
        let prompt_rate = usage.input_tokens as f64 / seconds;
        let text = format!("{repetition}. Write a long story.");
        let (usage, seconds) = time_request(&client, text, 64)?;
        let generation_rate = usage.output_tokens as f64 / seconds;
        println!("prompt {prompt_rate:.1}, generation {generation_rate:.1} tokens a second");
    }
    Ok(())
}
