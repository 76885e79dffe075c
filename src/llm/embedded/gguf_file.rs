//! A memory-mapped GGUF file: either llama.cpp's, or one that `quantise` wrote.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Cursor;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use candle_core::Device;
use candle_core::quantized::gguf_file::{Content, TensorInfo, Value};
use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use memmap2::Mmap;

use super::{
    gguf_metadata::{self, ARCHITECTURE_KEY},
    matrix::QuantisedMatrix,
    model_config::ModelConfig,
    quantise::CONFIG_FILE,
    tensor_names::{ROPE_DIVISORS_TENSOR, list_tensors},
};
use crate::llm::{LlmError, Result};

pub struct GgufFile {
    mmap: Arc<Mmap>,
    content: Content,
    /// The stored tensors that make up each tensor. Empty if the file stores them fused.
    source_names: HashMap<String, Vec<String>>,
}

/// The byte range of a tensor in the file. `None` if it overflows.
fn get_tensor_byte_range(content: &Content, info: &TensorInfo) -> Option<Range<usize>> {
    let start = usize::try_from(content.tensor_data_offset.checked_add(info.offset)?).ok()?;
    let element_count =
        (info.shape.dims().iter()).try_fold(1, |count: usize, &dim| count.checked_mul(dim))?;
    let block_count = element_count / info.ggml_dtype.block_size();
    Some(start..start.checked_add(block_count.checked_mul(info.ggml_dtype.type_size())?)?)
}

fn create_shape_error(name: &str) -> LlmError {
    LlmError::InvalidModel(format!(
        "its tensor {name} is absent, or does not match the model's dimensions"
    ))
}

impl GgufFile {
    pub fn open(path: &Path) -> Result<GgufFile> {
        let mut file = GgufFile::read_header(path)?;
        if file.content.metadata.contains_key(ARCHITECTURE_KEY) {
            for (name, text) in gguf_metadata::convert_metadata(&file.content)? {
                file.content
                    .metadata
                    .insert(name.into(), Value::String(text));
            }
            file.resolve_source_names()?;
        }
        Ok(file)
    }

    /// False if the file is absent, truncated or has a corrupt header. It may still be unsupported.
    pub fn is_intact(path: &Path) -> bool {
        matches!(
            GgufFile::read_header(path),
            Ok(_) | Err(LlmError::InvalidModel(_))
        )
    }

    fn read_header(path: &Path) -> Result<GgufFile> {
        // SAFETY: this program creates weight files by an atomic rename, and never modifies one.
        let mmap = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let mmap = Arc::new(mmap.map_err(LlmError::map_io_error("read", path))?);
        let is_complete = |content: &Content| {
            content.tensor_infos.values().all(|info| {
                get_tensor_byte_range(content, info).is_some_and(|range| range.end <= mmap.len())
            })
        };
        match Content::read(&mut Cursor::new(&mmap[..])) {
            Ok(content) if is_complete(&content) => Ok(GgufFile {
                mmap,
                content,
                source_names: HashMap::new(),
            }),
            Err(error) if error.to_string().contains("unknown dtype") => {
                Err(LlmError::from_model_cause(
                    "its quantisation type is not supported, unlike Q4_K_M or Q8_0",
                ))
            }
            _ => Err(LlmError::Unavailable(format!(
                "{} is truncated or is not a GGUF file; download it again",
                path.display()
            ))),
        }
    }

    /// Fails if the file has a tensor that the forward pass would ignore, such as a bias or an expert.
    fn resolve_source_names(&mut self) -> Result<()> {
        let config = ModelConfig::parse(self.get_metadata_string(CONFIG_FILE)?)?;
        self.source_names = list_tensors(&config)
            .into_iter()
            .map(|tensor| (tensor.name, tensor.gguf_names))
            .collect();
        let known_names: HashSet<&String> = self.source_names.values().flatten().collect();
        let unknown_names = (self.content.tensor_infos.keys())
            .filter(|name| !known_names.contains(name) && *name != ROPE_DIVISORS_TENSOR);
        unknown_names.min().map_or(Ok(()), |name| {
            Err(LlmError::InvalidModel(format!(
                "its tensor {name:?} is not supported"
            )))
        })
    }

    fn list_source_names<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        (self.source_names.get(name)).map_or_else(
            || vec![name],
            |names| names.iter().map(String::as_str).collect(),
        )
    }

    pub fn get_metadata_string(&self, name: &str) -> Result<&str> {
        gguf_metadata::read_string(&self.content, name)
    }

    pub fn has_tensor(&self, name: &str) -> bool {
        self.content
            .tensor_infos
            .contains_key(self.list_source_names(name)[0])
    }

    /// Loads a tensor that has a single source.
    pub fn load_tensor(&self, name: &str) -> Result<QTensor> {
        let name = self.list_source_names(name)[0];
        let tensor = self
            .content
            .tensor(&mut Cursor::new(&self.mmap[..]), name, &Device::Cpu)?;
        let is_block_aligned = matches!(tensor.shape().dims(), [_, columns] if columns.is_multiple_of(GgmlDType::Q8_0.block_size()));
        // candle would expand a 16-bit matrix to F32, at twice the size of the file.
        if is_block_aligned && matches!(tensor.dtype(), GgmlDType::F16 | GgmlDType::BF16) {
            return Ok(QTensor::quantize(
                &tensor.dequantize(&Device::Cpu)?,
                GgmlDType::Q8_0,
            )?);
        }
        Ok(tensor)
    }

    pub fn load_vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        let mut values = Vec::new();
        for source in self.list_source_names(name) {
            values.extend(
                self.load_tensor(source)?
                    .dequantize(&Device::Cpu)?
                    .to_vec1::<f32>()?,
            );
        }
        (values.len() == length)
            .then_some(values)
            .ok_or_else(|| create_shape_error(name))
    }

    pub fn load_matrix(&self, name: &str, rows: usize, columns: usize) -> Result<QuantisedMatrix> {
        let sources = self.list_source_names(name).into_iter();
        let mut parts: Vec<_> = sources
            .map(|source| self.load_matrix_part(source, columns))
            .collect::<Result<_>>()?;
        if parts.iter().map(|(_, row_count)| row_count).sum::<usize>() != rows {
            return Err(create_shape_error(name));
        }
        Ok(match parts.len() {
            1 => parts.remove(0).0,
            _ => QuantisedMatrix::Stacked { parts, columns },
        })
    }

    /// Returns the stored matrix `name` and its row count.
    fn load_matrix_part(&self, name: &str, columns: usize) -> Result<(QuantisedMatrix, usize)> {
        let info = self.content.tensor_infos.get(name).filter(|info| {
            matches!(info.shape.dims(), &[row_count, column_count] if row_count > 0 && column_count == columns)
                && columns.is_multiple_of(info.ggml_dtype.block_size())
        });
        let info = info.ok_or_else(|| create_shape_error(name))?;
        let row_count = info.shape.dims()[0];
        #[cfg(target_arch = "x86_64")]
        if let Some(kernel) = super::avx2::Avx2Kernel::select_for(info.ggml_dtype, row_count)
            && let Some(range) = get_tensor_byte_range(&self.content, info)
        {
            let file = self.mmap.clone();
            return Ok((
                QuantisedMatrix::Avx2 {
                    kernel,
                    file,
                    range,
                    columns,
                },
                row_count,
            ));
        }
        let weights = QMatMul::from_qtensor(self.load_tensor(name)?)?;
        Ok((QuantisedMatrix::Candle { weights, columns }, row_count))
    }
}
