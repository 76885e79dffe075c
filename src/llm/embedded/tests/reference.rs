//! The whole path from safetensors to scores, against candle-transformers' Llama.

use std::collections::HashMap;
use std::fs;

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    llm::{
        Prompt, ScoreRequest, TokenUsage,
        embedded::{engine::InferenceEngine, gguf_file::GgufFile, quantise},
        tests::make_user_prompt,
    },
    util::job_handle::JobHandle,
};

const VOCABULARY_SIZE: usize = 64;
pub const PROMPT_TOKENS: [u32; 9] = [5, 41, 17, 63, 2, 17, 30, 8, 52];

pub type TensorMap = HashMap<String, Tensor>;

/// A random checkpoint, and its conversion to the file `gguf` in the same directory.
pub struct RandomModel {
    pub directory: TempDir,
    pub config: Value,
    pub tensors: TensorMap,
}

/// A two-layer Llama with grouped keys, an untied head and Llama 3's rope.
pub fn create_config(width: usize) -> Value {
    json!({
        "model_type": "llama", "hidden_size": width, "intermediate_size": width / 4,
        "vocab_size": VOCABULARY_SIZE, "num_hidden_layers": 2, "num_attention_heads": 8,
        "num_key_value_heads": 2, "max_position_embeddings": 64, "rms_norm_eps": 1e-5,
        "rope_scaling": {
            "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0,
            "high_freq_factor": 4.0, "original_max_position_embeddings": 32,
        },
    })
}

/// Matrices are Gaussian with unit gain, and norm weights are uniform around one.
fn create_random_tensor(dims: &[usize], random: &mut fastrand::Rng) -> Tensor {
    let values = (0..dims.iter().product()).map(|_: usize| match dims {
        [_, column_count] => {
            let radius = (-2.0 * (1.0 - random.f32()).ln() / *column_count as f32).sqrt();
            radius * (std::f32::consts::TAU * random.f32()).cos()
        }
        _ => 0.5 + random.f32(),
    });
    Tensor::from_vec(values.collect(), dims, &Device::Cpu).unwrap()
}

impl RandomModel {
    pub fn from_config(config: Value) -> RandomModel {
        let get_size = |key: &str| config[key].as_u64().map(|size| size as usize);
        let [width, inner_width, head_count, kv_head_count, layer_count] = [
            "hidden_size",
            "intermediate_size",
            "num_attention_heads",
            "num_key_value_heads",
            "num_hidden_layers",
        ]
        .map(|key| get_size(key).unwrap());
        let head_dim = get_size("head_dim").unwrap_or(width / head_count);
        let (query_width, kv_width) = (head_count * head_dim, kv_head_count * head_dim);
        let mut shapes = vec![(
            "model.embed_tokens.weight".to_owned(),
            vec![VOCABULARY_SIZE, width],
        )];
        if config["tie_word_embeddings"] != true {
            shapes.push(("lm_head.weight".into(), vec![VOCABULARY_SIZE, width]));
        }
        shapes.push(("model.norm.weight".into(), vec![width]));
        let mut layer_shapes = vec![
            ("input_layernorm.weight", vec![width]),
            ("post_attention_layernorm.weight", vec![width]),
            ("self_attn.q_proj.weight", vec![query_width, width]),
            ("self_attn.k_proj.weight", vec![kv_width, width]),
            ("self_attn.v_proj.weight", vec![kv_width, width]),
            ("self_attn.o_proj.weight", vec![width, query_width]),
            ("mlp.gate_proj.weight", vec![inner_width, width]),
            ("mlp.up_proj.weight", vec![inner_width, width]),
            ("mlp.down_proj.weight", vec![width, inner_width]),
        ];
        match config["model_type"].as_str() {
            Some("qwen2") => layer_shapes.extend([
                ("self_attn.q_proj.bias", vec![query_width]),
                ("self_attn.k_proj.bias", vec![kv_width]),
                ("self_attn.v_proj.bias", vec![kv_width]),
            ]),
            Some("qwen3") => layer_shapes.extend([
                ("self_attn.q_norm.weight", vec![head_dim]),
                ("self_attn.k_norm.weight", vec![head_dim]),
            ]),
            _ => {}
        }
        for layer in 0..layer_count {
            shapes.extend(
                layer_shapes
                    .iter()
                    .map(|(name, dims)| (format!("model.layers.{layer}.{name}"), dims.clone())),
            );
        }
        let mut random = fastrand::Rng::with_seed(1);
        let tensors = shapes
            .into_iter()
            .map(|(name, dims)| (name, create_random_tensor(&dims, &mut random)));
        RandomModel::from_tensors(config, tensors.collect())
    }

    pub fn from_tensors(config: Value, tensors: TensorMap) -> RandomModel {
        let vocabulary: Value = (0..VOCABULARY_SIZE)
            .map(|id| (format!("t{id}"), id))
            .collect();
        let tokenizer = json!({
            "added_tokens": [], "pre_tokenizer": { "type": "Whitespace" },
            "model": { "type": "WordLevel", "vocab": vocabulary, "unk_token": "t0" },
        });
        let tokenizer_config = json!({ "chat_template": "{{ messages[0].content }}" });
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        for (name, content) in [
            (quantise::CONFIG_FILE, &config),
            (quantise::TOKENIZER_FILE, &tokenizer),
            (quantise::TOKENIZER_CONFIG_FILE, &tokenizer_config),
        ] {
            fs::write(path.join(name), content.to_string()).unwrap();
        }
        candle_core::safetensors::save(&tensors, path.join(quantise::WEIGHTS_FILE)).unwrap();
        quantise::convert_to_gguf(path, &path.join("gguf"), &JobHandle::default()).unwrap();
        RandomModel {
            directory,
            config,
            tensors,
        }
    }

    /// Returns the engine's score for each of `answers`, and then for `prefix` and each token.
    fn score_vocabulary(&self, answers: &[&str], prefix: &str) -> Vec<f64> {
        let prompt: Prompt = make_user_prompt(&PROMPT_TOKENS.map(|id| format!("t{id}")).join(" "));
        let continuations = (0..VOCABULARY_SIZE).map(|id| format!("{prefix} t{id}"));
        let probe = ScoreRequest::new(
            prompt,
            answers.iter().map(ToString::to_string).chain(continuations),
        );
        let engine = InferenceEngine::load(&self.directory.path().join("gguf")).unwrap();
        let scores = engine.score(&[probe], &JobHandle::default(), &mut TokenUsage::default());
        scores.unwrap().remove(0)
    }
}

pub fn compute_reference_logits(config: &Value, tensors: &TensorMap) -> Vec<f64> {
    let config: LlamaConfig = serde_json::from_value(config.clone()).unwrap();
    let config = config.into_config(false);
    let variables = VarBuilder::from_tensors(tensors.clone(), DType::F32, &Device::Cpu);
    let mut cache = Cache::new(false, DType::F32, &config, &Device::Cpu).unwrap();
    let tokens = Tensor::new(&[PROMPT_TOKENS], &Device::Cpu).unwrap();
    let logits = Llama::load(variables, &config)
        .unwrap()
        .forward(&tokens, 0, &mut cache);
    logits
        .unwrap()
        .to_dtype(DType::F64)
        .unwrap()
        .to_vec2()
        .unwrap()
        .remove(0)
}

/// Rounds layer matrices to Q4K and the other matrices to Q8_0, and converts them back to F32.
fn round_trip_weights(tensors: &TensorMap) -> TensorMap {
    let round_trip = |(name, tensor): (&String, &Tensor)| {
        let dtype = match (tensor.rank(), name.contains("layers")) {
            (1, _) => GgmlDType::F32,
            (_, true) => GgmlDType::Q4K,
            (_, false) => GgmlDType::Q8_0,
        };
        let quantised = QTensor::quantize(tensor, dtype).unwrap();
        (name.clone(), quantised.dequantize(&Device::Cpu).unwrap())
    };
    tensors.iter().map(round_trip).collect()
}

pub fn compute_rms_difference(left: &[f64], right: &[f64]) -> f64 {
    assert_eq!(left.len(), right.len());
    let squares = left
        .iter()
        .zip(right)
        .map(|(left, right)| (left - right).powi(2));
    (squares.sum::<f64>() / left.len() as f64).sqrt()
}

/// The reference runs the same 4-bit weights in F32, so the engine differs from it only by rounding
/// activations, keys and values to 8 bits. An error in a matrix's input and an equal relative error
/// in its weights perturb the product equally, and each is proportional to its quantisation step.
/// A group of 32 Gaussian weights spans about 4σ in 15 steps, and a block of activations stays
/// within 8σ in 127. The tolerance is that ratio of steps times the effect of the 4-bit rounding,
/// which is measured with the reference alone.
#[test]
fn four_bit_logits_match_candle_transformers() {
    const STEP_RATIO: f64 = (8.0 / 127.0) / (4.0 / 15.0);
    let model = RandomModel::from_config(create_config(1024));
    let weights = GgufFile::open(&model.directory.path().join("gguf")).unwrap();
    for name in ["0.qkv", "0.output", "1.gate_up", "1.down"] {
        assert_eq!(
            weights.load_tensor(name).unwrap().dtype(),
            GgmlDType::Q4K,
            "{name}"
        );
    }
    let rounded_tensors = round_trip_weights(&model.tensors);
    let expected = compute_reference_logits(&model.config, &rounded_tensors);
    let unquantised = compute_reference_logits(&model.config, &model.tensors);
    let tolerance = STEP_RATIO * compute_rms_difference(&expected, &unquantised);

    let error = compute_rms_difference(&model.score_vocabulary(&[], ""), &expected);
    println!("RMS error {error}, tolerance {tolerance}");
    assert!(error < tolerance, "{error} exceeds {tolerance}");

    // The tolerance is tight enough to detect an implementation that ignores the rope scaling.
    let mut unscaled_config = model.config.clone();
    unscaled_config["rope_scaling"] = Value::Null;
    let unscaled = compute_reference_logits(&unscaled_config, &rounded_tensors);
    assert!(compute_rms_difference(&unscaled, &expected) > tolerance);
}

/// No quantised type fits a width of 48, so the head is F32. A logit is then a sum of 48 products
/// whose magnitudes total less than 48, and is computed twice: once alone and once in the normaliser.
#[test]
fn continuation_probabilities_sum_to_the_probability_of_their_prefix() {
    let tolerance = 48.0 * 48.0 * f64::from(f32::EPSILON);
    let scores = RandomModel::from_config(create_config(48)).score_vocabulary(&[" t1"], " t1");
    let total: f64 = scores[1..]
        .iter()
        .map(|score| (score - scores[0]).exp())
        .sum();
    assert!((total - 1.0).abs() < tolerance, "{total}");
}
