//! Matrix multiplication with the fastest kernel for this CPU.

use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Tensor};

use crate::llm::Result;

pub enum QuantisedMatrix {
    Candle {
        weights: QMatMul,
        columns: usize,
    },
    /// The rows of each part in turn, with its row count. The parts may differ in quantisation type.
    Stacked {
        parts: Vec<(QuantisedMatrix, usize)>,
        columns: usize,
    },
    /// Reads the weights directly from the memory map, so loading copies nothing.
    #[cfg(target_arch = "x86_64")]
    Avx2 {
        kernel: super::avx2::Avx2Kernel,
        file: std::sync::Arc<memmap2::Mmap>,
        range: std::ops::Range<usize>,
        columns: usize,
    },
}

impl QuantisedMatrix {
    /// Multiplies the matrix by each of the vectors concatenated in `inputs`.
    pub fn multiply(&self, inputs: &[f32], outputs: &mut Vec<f32>) -> Result<()> {
        match self {
            QuantisedMatrix::Candle { weights, columns } => {
                let inputs =
                    Tensor::from_slice(inputs, (inputs.len() / columns, *columns), &Device::Cpu)?;
                *outputs = weights.forward(&inputs)?.flatten_all()?.to_vec1()?;
            }
            QuantisedMatrix::Stacked { parts, columns } => {
                let total_row_count: usize = parts.iter().map(|(_, row_count)| row_count).sum();
                outputs.resize(inputs.len() / columns * total_row_count, 0.0);
                let (mut part_outputs, mut offset) = (Vec::new(), 0);
                for (part, row_count) in parts {
                    part.multiply(inputs, &mut part_outputs)?;
                    for (output, part_output) in outputs
                        .chunks_mut(total_row_count)
                        .zip(part_outputs.chunks(*row_count))
                    {
                        output[offset..][..*row_count].copy_from_slice(part_output);
                    }
                    offset += row_count;
                }
            }
            #[cfg(target_arch = "x86_64")]
            QuantisedMatrix::Avx2 {
                kernel,
                file,
                range,
                columns,
            } => kernel.multiply(&file[range.clone()], *columns, inputs, outputs),
        }
        Ok(())
    }
}
