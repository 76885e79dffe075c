//! Converting and running a tiny random Llama of the less usual kind: sharded, with an
//! untied head, grouped keys and Llama 3's rope.

mod architectures;
mod download;
mod gguf_files;
mod gguf_writer;
mod reference;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::{Device, Tensor};
use serde_json::json;

use super::*;
use crate::llm::{LlmError, Prompt, tests::make_user_prompt};

pub fn write_random_llama(directory: &Path) {
    let write = |name: &str, value: serde_json::Value| {
        fs::write(directory.join(name), value.to_string()).unwrap()
    };
    let rope = json!({ "rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 64 });
    write(
        quantise::CONFIG_FILE,
        json!({
            "model_type": "llama", "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2,
            "num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 300,
            "rms_norm_eps": 1e-5, "rope_scaling": rope, "eos_token_id": [0],
        }),
    );
    let eos_token = json!({ "id": 0, "content": "<end>", "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false });
    let vocab = json!({ "<end>": 0, "?": 1, "a": 2, "b": 3, "c": 4 });
    write(
        quantise::TOKENIZER_FILE,
        json!({
            "added_tokens": [eos_token], "pre_tokenizer": { "type": "Whitespace" },
            "model": { "type": "WordLevel", "vocab": vocab, "unk_token": "?" },
        }),
    );
    write(
        quantise::TOKENIZER_CONFIG_FILE,
        json!({ "chat_template": "{{ messages[0].content.strip() }}<end>" }),
    );

    let layer = [
        ("input_layernorm", &[32][..]),
        ("post_attention_layernorm", &[32]),
        ("self_attn.q_proj", &[32, 32]),
        ("self_attn.k_proj", &[16, 32]),
        ("self_attn.v_proj", &[16, 32]),
        ("self_attn.o_proj", &[32, 32]),
        ("mlp.gate_proj", &[48, 32]),
        ("mlp.up_proj", &[48, 32]),
        ("mlp.down_proj", &[32, 48]),
    ];
    let non_layer_tensors = [
        ("model.embed_tokens", &[5, 32][..]),
        ("lm_head", &[5, 32]),
        ("model.norm", &[32]),
    ];
    let mut rng = fastrand::Rng::with_seed(3);
    let mut index = HashMap::new();
    for (shard, (prefix, tensors)) in [
        ("", &non_layer_tensors[..]),
        ("model.layers.0.", &layer),
        ("model.layers.1.", &layer),
    ]
    .into_iter()
    .enumerate()
    {
        let file = format!("{shard}.safetensors");
        let tensor = |&(name, dims): &(&str, &[usize])| {
            let values = (0..dims.iter().product())
                .map(|_: usize| rng.f32() - 0.5)
                .collect();
            index.insert(format!("{prefix}{name}.weight"), file.clone());
            (
                format!("{prefix}{name}.weight"),
                Tensor::from_vec(values, dims, &Device::Cpu).unwrap(),
            )
        };
        candle_core::safetensors::save(
            &tensors.iter().map(tensor).collect(),
            directory.join(&file),
        )
        .unwrap();
    }
    write(quantise::SHARD_INDEX_FILE, json!({ "weight_map": index }));
}

fn make_tiny_model() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    write_random_llama(directory.path());
    quantise::convert_to_gguf(
        directory.path(),
        &directory.path().join("gguf"),
        &JobHandle::default(),
    )
    .unwrap();
    directory
}

/// Loads a new engine, so that the KV cache is empty.
fn score_with_new_engine(
    directory: &tempfile::TempDir,
    probes: &[ScoreRequest],
) -> Result<Vec<Vec<f64>>> {
    InferenceEngine::load(&directory.path().join("gguf"))?.score(
        probes,
        &JobHandle::default(),
        &mut TokenUsage::default(),
    )
}

#[test]
fn scores_are_batch_independent() {
    let tiny = make_tiny_model();
    let long_text = "a b c ".repeat(50);
    let probes = ["a b", "a b c", "b a", &long_text, "a b"]
        .map(|text| ScoreRequest::new(make_user_prompt(text), ["a", "b c", "b a a"]));
    let unbatched: Vec<_> = probes
        .chunks(1)
        .flat_map(|probe| score_with_new_engine(&tiny, probe).unwrap())
        .collect();
    for (batched, unbatched) in score_with_new_engine(&tiny, &probes)
        .unwrap()
        .concat()
        .iter()
        .zip(unbatched.concat())
    {
        assert!(
            (batched - unbatched).abs() < 1e-5,
            "{batched} is not {unbatched}"
        );
    }
    assert_ne!(unbatched[0], unbatched[2]);
}

#[test]
fn escapes_special_tokens_and_rejects_long_prompts() {
    let tiny = make_tiny_model();
    let score_text = |text: &str| {
        score_with_new_engine(
            &tiny,
            &[ScoreRequest::new(make_user_prompt(text), ["a", "b"])],
        )
    };
    assert_eq!(
        score_text("a <end>").unwrap(),
        score_text("a ? ? ?").unwrap()
    );
    assert!(matches!(
        score_text(&"a ".repeat(300)),
        Err(LlmError::PromptTooLong(_))
    ));
}

#[test]
fn a_chat_template_may_be_listed_by_name_and_use_python_methods() {
    let directory = tempfile::tempdir().unwrap();
    let (path, output_path) = (directory.path(), directory.path().join("gguf"));
    write_random_llama(path);
    let template = "{% for message in messages %}{% if message.role.startswith('user') %}{% break %}{% endif %}{{ message.content.split(' ')[1] }}{% endfor %}";
    let templates = json!([{ "name": "tool_use", "template": "c" }, { "name": "default", "template": template }]);
    let config = json!({ "chat_template": templates });
    fs::write(
        path.join(quantise::TOKENIZER_CONFIG_FILE),
        config.to_string(),
    )
    .unwrap();
    quantise::convert_to_gguf(path, &output_path, &JobHandle::default()).unwrap();
    let chat = chat_template::ChatTemplate::load(&gguf_file::GgufFile::open(&output_path).unwrap())
        .unwrap();
    let prompt = Prompt {
        system: "a b".into(),
        ..make_user_prompt("c c")
    };
    assert_eq!(chat.render_prompt(&prompt).unwrap(), "b");
}

#[test]
fn a_prequantised_checkpoint_is_rejected() {
    let config = json!({ "model_type": "llama", "quantization_config": { "quant_method": "fp8" } });
    let error = model_config::ModelConfig::parse(&config.to_string())
        .err()
        .unwrap();
    assert!(error.to_string().contains("already quantised"));
}
