//! The tensors that the forward pass reads, and their sources in each file format.

use super::model_config::{Architecture, ModelConfig};

/// The divisor of each RoPE frequency, which a GGUF file stores instead of Llama 3's rope scaling.
pub const ROPE_DIVISORS_TENSOR: &str = "rope_freqs.weight";

/// A tensor that is the concatenation of its sources' rows. Projections that share an input are
/// fused in this way.
pub struct TensorSources {
    pub name: String,
    pub safetensors_names: Vec<String>,
    pub gguf_names: Vec<String>,
}

/// A tensor's name, and the safetensors and GGUF module of each of its sources.
type ModuleTable<'a> = [(&'a str, &'a [(&'a str, &'a str)])];

const QKV_MODULES: &[(&str, &str)] = &[
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
];
const MODEL_WEIGHTS: &ModuleTable = &[
    ("embedding", &[("model.embed_tokens", "token_embd")]),
    ("norm", &[("model.norm", "output_norm")]),
];
const HEAD_WEIGHTS: &ModuleTable = &[("head", &[("lm_head", "output")])];
const LAYER_WEIGHTS: &ModuleTable = &[
    ("attention_norm", &[("input_layernorm", "attn_norm")]),
    ("qkv", QKV_MODULES),
    ("output", &[("self_attn.o_proj", "attn_output")]),
    ("mlp_norm", &[("post_attention_layernorm", "ffn_norm")]),
    (
        "gate_up",
        &[("mlp.gate_proj", "ffn_gate"), ("mlp.up_proj", "ffn_up")],
    ),
    ("down", &[("mlp.down_proj", "ffn_down")]),
];
const QWEN2_LAYER_BIASES: &ModuleTable = &[("qkv_bias", QKV_MODULES)];
const QWEN3_LAYER_WEIGHTS: &ModuleTable = &[
    ("query_norm", &[("self_attn.q_norm", "attn_q_norm")]),
    ("key_norm", &[("self_attn.k_norm", "attn_k_norm")]),
];

pub fn list_tensors(config: &ModelConfig) -> Vec<TensorSources> {
    let mut tensors = Vec::new();
    let mut add_tensors = |table: &ModuleTable, layer: Option<usize>, parameter: &str| {
        let [prefix, safetensors_prefix, gguf_prefix] = ["", "model.layers.", "blk."]
            .map(|root| layer.map_or(String::new(), |layer| format!("{root}{layer}.")));
        tensors.extend(table.iter().map(|(name, modules)| {
            let (safetensors_names, gguf_names) = modules
                .iter()
                .map(|(safetensors_module, gguf_module)| {
                    (
                        format!("{safetensors_prefix}{safetensors_module}.{parameter}"),
                        format!("{gguf_prefix}{gguf_module}.{parameter}"),
                    )
                })
                .unzip();
            TensorSources {
                name: format!("{prefix}{name}"),
                safetensors_names,
                gguf_names,
            }
        }));
    };
    add_tensors(MODEL_WEIGHTS, None, "weight");
    if !config.tie_word_embeddings {
        add_tensors(HEAD_WEIGHTS, None, "weight");
    }
    for layer in (0..config.num_hidden_layers).map(Some) {
        add_tensors(LAYER_WEIGHTS, layer, "weight");
        match config.model_type {
            Architecture::Qwen2 => add_tensors(QWEN2_LAYER_BIASES, layer, "bias"),
            Architecture::Qwen3 => add_tensors(QWEN3_LAYER_WEIGHTS, layer, "weight"),
            Architecture::Llama | Architecture::SmolLm3 | Architecture::Granite => {}
        }
    }
    tensors
}
