//! Converts a directory of safetensors to one self-contained, quantised GGUF file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{Device, Tensor};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::{
    model_config::ModelConfig,
    tensor_names::{TensorSources, list_tensors},
};
use crate::util::file_sync::sync_file;
use crate::{
    llm::{LlmError, Result},
    util::job_handle::{JobHandle, ProgressKind},
};

pub const CONFIG_FILE: &str = "config.json";
pub const TOKENIZER_FILE: &str = "tokenizer.json";
pub const TOKENIZER_CONFIG_FILE: &str = "tokenizer_config.json";
pub const CHAT_TEMPLATE_FILE: &str = "chat_template.jinja";
pub const WEIGHTS_FILE: &str = "model.safetensors";
pub const SHARD_INDEX_FILE: &str = "model.safetensors.index.json";

/// Smaller models lose too much accuracy at 4 bits, and are fast enough at 8.
const MIN_Q4K_HIDDEN_SIZE: usize = 1024;

pub fn read_text_file(directory: &Path, name: &str) -> Result<String> {
    let path = directory.join(name);
    fs::read_to_string(&path).map_err(LlmError::map_io_error("read", &path))
}

pub fn read_chat_template(directory: &Path) -> Result<String> {
    read_text_file(directory, CHAT_TEMPLATE_FILE).or_else(|_| {
        let config: Value =
            serde_json::from_str(&read_text_file(directory, TOKENIZER_CONFIG_FILE)?)
                .map_err(LlmError::from_model_cause)?;
        // A list holds named templates, of which "default" is the one for plain chat.
        let template = match &config["chat_template"] {
            Value::Array(templates) => templates
                .iter()
                .find(|entry| entry["name"] == "default")
                .and_then(|entry| entry["template"].as_str()),
            template => template.as_str(),
        };
        let template = template.map(String::from);
        template.ok_or_else(|| LlmError::from_model_cause("it has no chat template"))
    })
}

/// The names of the safetensors files.
pub fn list_shards(directory: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct ShardIndex {
        weight_map: BTreeMap<String, String>,
    }
    if !directory.join(SHARD_INDEX_FILE).exists() {
        return Ok([WEIGHTS_FILE.into()].into());
    }
    let index: ShardIndex = serde_json::from_str(&read_text_file(directory, SHARD_INDEX_FILE)?)
        .map_err(LlmError::from_model_cause)?;
    let names: BTreeSet<String> = index.weight_map.into_values().collect();
    match names
        .iter()
        .find(|name| Path::new(name).file_name() != Some(name.as_ref()))
    {
        Some(name) => Err(LlmError::InvalidModel(format!(
            "its index names a file in another directory, {name}"
        ))),
        None => Ok(names),
    }
}

/// Writes `output_path` atomically. The caller must ensure that there is no concurrent writer.
pub fn convert_to_gguf(directory: &Path, output_path: &Path, handle: &JobHandle) -> Result<()> {
    let config = read_text_file(directory, CONFIG_FILE)?;
    let model_config = ModelConfig::parse(&config)?;
    let metadata = [
        (CONFIG_FILE, config),
        (TOKENIZER_FILE, read_text_file(directory, TOKENIZER_FILE)?),
        (
            TOKENIZER_CONFIG_FILE,
            read_text_file(directory, TOKENIZER_CONFIG_FILE)?,
        ),
        (CHAT_TEMPLATE_FILE, read_chat_template(directory)?),
    ]
    .map(|(name, text)| (name, gguf_file::Value::String(text)));
    let files: Vec<PathBuf> = list_shards(directory)?
        .iter()
        .map(|name| directory.join(name))
        .collect();
    let plan = list_tensors(&model_config);
    let completed = AtomicU64::new(0);
    let quantise_tensor = |TensorSources {
                               name,
                               safetensors_names,
                               ..
                           }: &TensorSources| {
        handle.checkpoint()?;
        let tensor = load_concatenated(&files, safetensors_names)?;
        let quantised = QTensor::quantize(&tensor, select_dtype(name, &tensor, &model_config))?;
        handle.report_progress(
            ProgressKind::Quantising,
            completed.fetch_add(1, Ordering::Relaxed) + 1,
            plan.len() as u64,
        );
        Ok(quantised)
    };
    // Each thread holds one full-precision tensor, so the thread count bounds peak memory.
    let thread_pool = rayon::ThreadPoolBuilder::new()
        .num_threads(4)
        .build()
        .map_err(LlmError::from_model_cause)?;
    let tensors: Vec<QTensor> =
        thread_pool.install(|| plan.par_iter().map(quantise_tensor).collect::<Result<_>>())?;

    // Unlike `AtomicFile`, a fixed name lets the next run reuse the space left by a killed one.
    let partial_path = output_path.with_extension("part");
    let named_tensors: Vec<_> = plan
        .iter()
        .map(|tensor| tensor.name.as_str())
        .zip(&tensors)
        .collect();
    let result = write_gguf(
        &partial_path,
        &metadata.each_ref().map(|(name, text)| (*name, text)),
        &named_tensors,
    );
    result
        .and_then(|()| fs::rename(&partial_path, output_path))
        .map_err(|error| {
            let _ = fs::remove_file(&partial_path);
            LlmError::map_io_error("write", output_path)(error)
        })
}

fn write_gguf(
    path: &Path,
    metadata: &[(&str, &gguf_file::Value)],
    tensors: &[(&str, &QTensor)],
) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    gguf_file::write(&mut file, metadata, tensors).map_err(|error| match error {
        candle_core::Error::Io(error) => error,
        other => std::io::Error::other(other),
    })?;
    sync_file(&file.into_inner()?)
}

fn load_concatenated(files: &[PathBuf], names: &[String]) -> Result<Tensor> {
    // Remapped for each tensor, so that pages already read leave the resident set.
    //
    // SAFETY: the files are mapped read-only, and this program does not write them while they are
    // mapped.
    let weights = unsafe { MmapedSafetensors::multi(files) }?;
    let parts = names.iter().map(|name| weights.load(name, &Device::Cpu));
    Ok(Tensor::cat(&parts.collect::<Result<Vec<_>, _>>()?, 0)?)
}

fn select_dtype(name: &str, tensor: &Tensor, config: &ModelConfig) -> GgmlDType {
    let is_block_aligned = |dtype: GgmlDType| matches!(tensor.dims(), [_, columns] if columns.is_multiple_of(dtype.block_size()));
    let is_layer_weight = !matches!(name, "embedding" | "head");
    if is_layer_weight
        && config.hidden_size >= MIN_Q4K_HIDDEN_SIZE
        && is_block_aligned(GgmlDType::Q4K)
    {
        GgmlDType::Q4K
    } else if is_block_aligned(GgmlDType::Q8_0) {
        GgmlDType::Q8_0
    } else {
        GgmlDType::F32
    }
}
