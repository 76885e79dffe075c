//! Each architecture, from safetensors and from llama.cpp's GGUF layout, against candle-transformers.

use std::path::Path;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{granitemoehybrid as granite, qwen2, qwen3, smol::smollm3};
use serde_json::{Value, json};

use super::{
    gguf_writer::GgufWriter,
    reference::{
        PROMPT_TOKENS, RandomModel, TensorMap, compute_reference_logits, compute_rms_difference,
        create_config,
    },
};
use crate::llm::embedded::{gguf_file::GgufFile, llama::Llama, prefix_cache::PrefixCache};

/// No quantised type fits this width, so every weight stays F32.
const WIDTH: usize = 48;
const LAYER_COUNT: usize = 4;
/// The engine then differs from the reference by rounding keys and values to 8 bits. A head spans
/// about 2σ in 127 steps, and a uniform error has an RMS of 1/√12 of a step. This is the relative
/// error of the logits if the errors of every layer's keys and values add up.
const RELATIVE_TOLERANCE: f64 = (2 * LAYER_COUNT) as f64 * (2.0 / 127.0) * 0.289;

pub fn create_architecture_config(model_type: &str) -> Value {
    let mut config = create_config(WIDTH);
    let overrides = json!({
        "model_type": model_type, "num_hidden_layers": LAYER_COUNT, "num_attention_heads": 4,
        "rope_scaling": null, "rope_theta": 100.0, "hidden_act": "silu", "attention_bias": false,
        "tie_word_embeddings": matches!(model_type, "granite" | "smollm3"),
        "use_sliding_window": false, "sliding_window": 64, "max_window_layers": LAYER_COUNT,
    });
    let specific_overrides = match model_type {
        "qwen3" => json!({ "head_dim": 20, "sliding_window": null }),
        "smollm3" => json!({ "no_rope_layers": [1, 1, 1, 0], "sliding_window": null }),
        "granite" => json!({
            "attention_multiplier": 0.125, "embedding_multiplier": 3.0, "residual_multiplier": 0.5,
            "logits_scaling": 2.0, "layer_types": (["attention"; LAYER_COUNT]),
        }),
        _ => json!({}),
    };
    for fields in [overrides, specific_overrides] {
        config
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
    }
    config
}

/// candle-transformers has Granite's multipliers only in its hybrid model, which fuses the MLP's inputs.
fn rename_granite_tensors(tensors: &TensorMap) -> TensorMap {
    let mut tensors = tensors.clone();
    for layer in 0..LAYER_COUNT {
        let format_name = |module: &str| format!("model.layers.{layer}.{module}.weight");
        let [gate, up, down] = ["gate", "up", "down"]
            .map(|name| tensors[&format_name(&format!("mlp.{name}_proj"))].clone());
        tensors.insert(
            format_name("shared_mlp.input_linear"),
            Tensor::cat(&[gate, up], 0).unwrap(),
        );
        tensors.insert(format_name("shared_mlp.output_linear"), down);
    }
    tensors
}

fn compute_expected_logits(config: &Value, tensors: &TensorMap) -> anyhow::Result<Vec<f64>> {
    let load_variables = |tensors| VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
    let variables = load_variables(tensors.clone());
    let tokens = Tensor::new(&[PROMPT_TOKENS], &Device::Cpu)?;
    let text = config.to_string();
    let logits = match config["model_type"].as_str().unwrap() {
        "qwen2" => qwen2::ModelForCausalLM::new(&serde_json::from_str(&text)?, variables)?
            .forward(&tokens, 0),
        "qwen3" => qwen3::ModelForCausalLM::new(&serde_json::from_str(&text)?, variables)?
            .forward(&tokens, 0),
        "smollm3" => smollm3::ModelForCausalLM::new(&serde_json::from_str(&text)?, variables)?
            .forward(&tokens, 0),
        "granite" => {
            let config =
                serde_json::from_str::<granite::GraniteMoeHybridConfig>(&text)?.into_config(false);
            let mut cache =
                granite::GraniteMoeHybridCache::new(false, DType::F32, &config, &Device::Cpu)?;
            granite::GraniteMoeHybrid::load(
                load_variables(rename_granite_tensors(tensors)),
                &config,
            )?
            .forward(&tokens, 0, &mut cache)
        }
        _ => return Ok(compute_reference_logits(config, tensors)),
    };
    Ok(logits?.flatten_all()?.to_dtype(DType::F64)?.to_vec1()?)
}

pub fn compute_engine_logits(path: &Path) -> crate::llm::Result<Vec<f64>> {
    let model = Llama::load(&GgufFile::open(path)?)?;
    let (mut trie, mut nodes) = (PrefixCache::default(), Vec::new());
    trie.insert_sequence(&PROMPT_TOKENS, &mut nodes, usize::MAX);
    let states = model.forward(&mut trie, &nodes, &[nodes.len() - 1])?;
    Ok(model
        .compute_logits(&states[0])?
        .into_iter()
        .map(f64::from)
        .collect())
}

/// Also checks that the tolerance detects the absence of each of `ablations`, which are config overrides.
fn assert_logits_match(model: &RandomModel, ablations: &[(&str, Value)]) {
    let expected = compute_expected_logits(&model.config, &model.tensors).unwrap();
    let tolerance =
        RELATIVE_TOLERANCE * compute_rms_difference(&expected, &vec![0.0; expected.len()]);
    let llama_cpp_path = GgufWriter::from_model(model).write_file(model.directory.path());
    for path in [model.directory.path().join("gguf"), llama_cpp_path] {
        let error = compute_rms_difference(&compute_engine_logits(&path).unwrap(), &expected);
        println!(
            "{}: RMS error {error}, tolerance {tolerance}",
            model.config["model_type"]
        );
        assert!(error < tolerance, "{path:?}: {error} exceeds {tolerance}");
    }
    for (key, value) in ablations {
        let mut config = model.config.clone();
        config[key] = value.clone();
        let ablated = compute_expected_logits(&config, &model.tensors).unwrap();
        assert!(
            compute_rms_difference(&ablated, &expected) > tolerance,
            "{key}"
        );
    }
}

#[test]
fn llama_logits_match_with_rope_scaling() {
    let mut config = create_architecture_config("llama");
    config["rope_scaling"] = create_config(WIDTH)["rope_scaling"].clone();
    assert_logits_match(
        &RandomModel::from_config(config),
        &[("rope_scaling", Value::Null)],
    );
}

#[test]
fn qwen2_logits_match() {
    let model = RandomModel::from_config(create_architecture_config("qwen2"));
    assert_logits_match(&model, &[("model_type", json!("llama"))]);
}

/// A large bias in a slowly rotating channel shifts all attention logits alike, but sets the scale
/// of the key's quantisation.
#[test]
fn qwen2_logits_match_with_an_outlier_in_the_key_bias() {
    let mut config = create_architecture_config("qwen2");
    config["rope_theta"] = json!(1e6);
    let RandomModel { mut tensors, .. } = RandomModel::from_config(config.clone());
    for (_, tensor) in tensors
        .iter_mut()
        .filter(|(name, _)| name.ends_with("k_proj.bias"))
    {
        let mut bias: Vec<f32> = tensor.to_vec1().unwrap();
        bias.chunks_mut(WIDTH / 4)
            .for_each(|head| head[WIDTH / 4 - 1] = 200.0);
        *tensor = Tensor::new(bias, &Device::Cpu).unwrap();
    }
    assert_logits_match(&RandomModel::from_tensors(config, tensors), &[]);
}

#[test]
fn qwen3_logits_match() {
    let model = RandomModel::from_config(create_architecture_config("qwen3"));
    assert_logits_match(&model, &[("rope_theta", json!(1e4))]);
}

#[test]
fn smollm3_logits_match() {
    let model = RandomModel::from_config(create_architecture_config("smollm3"));
    assert_logits_match(&model, &[("no_rope_layers", json!([1, 1, 1, 1]))]);
}

#[test]
fn granite_logits_match() {
    let keys = [
        "attention_multiplier",
        "embedding_multiplier",
        "residual_multiplier",
        "logits_scaling",
    ];
    let model = RandomModel::from_config(create_architecture_config("granite"));
    assert_logits_match(&model, &keys.map(|key| (key, json!(1.0))));
}
