//! A tiny random BERT. Its word embeddings dominate, so texts that share words are similar.

use std::{collections::HashMap, fs, path::Path};

use candle_core::{Device, Tensor};
use serde_json::{Map, Value, json};

const WIDTH: usize = 64;
const INTERMEDIATE_SIZE: usize = 16;
const POSITION_COUNT: usize = 64;
const SPECIAL_TOKENS: [&str; 3] = ["[UNK]", "[CLS]", "[SEP]"];

/// Writes an encoder whose vocabulary is `words`, which must be distinct and in lower case.
pub fn write_tiny_encoder(directory: &Path, words: &[&str]) {
    fs::create_dir_all(directory).unwrap();
    let write_json =
        |name, value: Value| fs::write(directory.join(name), value.to_string()).unwrap();
    let tokens = SPECIAL_TOKENS.iter().chain(words).enumerate();
    let vocabulary: Map<_, _> = tokens
        .map(|(id, token)| (token.to_string(), id.into()))
        .collect();
    let token_count = vocabulary.len();
    write_json(
        "config.json",
        json!({
            "model_type": "bert", "hidden_act": "gelu", "hidden_size": WIDTH, "intermediate_size": INTERMEDIATE_SIZE,
            "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": POSITION_COUNT,
            "vocab_size": token_count, "type_vocab_size": 2, "layer_norm_eps": 1e-12,
            "hidden_dropout_prob": 0, "initializer_range": 0.02, "pad_token_id": 0,
        }),
    );
    write_json(
        "tokenizer.json",
        json!({
            "normalizer": { "type": "Lowercase" }, "pre_tokenizer": { "type": "Whitespace" },
            "post_processor": { "type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2] },
            "model": { "type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]" },
        }),
    );

    let mut rng = fastrand::Rng::with_seed(3);
    let mut tensors = HashMap::new();
    let mut add_tensor = |name: String, shape: &[usize], mean: f32, range: f32| {
        let values = (0..shape.iter().product()).map(|_: usize| mean + range * (rng.f32() - 0.5));
        tensors.insert(
            name,
            Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap(),
        );
    };
    let tables = [
        ("word", token_count, 1.0),
        ("position", POSITION_COUNT, 0.05),
        ("token_type", 2, 0.05),
    ];
    for (name, row_count, range) in tables {
        add_tensor(
            format!("embeddings.{name}_embeddings.weight"),
            &[row_count, WIDTH],
            0.0,
            range,
        );
    }
    for name in [
        "embeddings",
        "encoder.layer.0.attention.output",
        "encoder.layer.0.output",
    ] {
        add_tensor(format!("{name}.LayerNorm.weight"), &[WIDTH], 1.0, 0.2);
        add_tensor(format!("{name}.LayerNorm.bias"), &[WIDTH], 0.0, 0.05);
    }
    for (name, shape) in [
        ("attention.self.query", [WIDTH, WIDTH]),
        ("attention.self.key", [WIDTH, WIDTH]),
        ("attention.self.value", [WIDTH, WIDTH]),
        ("attention.output.dense", [WIDTH, WIDTH]),
        ("intermediate.dense", [INTERMEDIATE_SIZE, WIDTH]),
        ("output.dense", [WIDTH, INTERMEDIATE_SIZE]),
    ] {
        add_tensor(format!("encoder.layer.0.{name}.weight"), &shape, 0.0, 0.25);
        add_tensor(
            format!("encoder.layer.0.{name}.bias"),
            &shape[..1],
            0.0,
            0.05,
        );
    }
    candle_core::safetensors::save(&tensors, directory.join("model.safetensors")).unwrap();
}
