//! Reads files that declare their columns' types and labels: Parquet, SPSS, Stata and SAS.

mod builder;
mod column;
mod parquet;
mod sas;
mod sas_transport;
mod spss;
mod stata;

use std::path::Path;

use builder::TableBuilder;
use bytes::Bytes;

use super::{loaded_table::LoadedTable, memory_budget::MemoryBudget, options::ReadOptions};
use crate::{data::ParseError, util::isolation::run_isolated};

#[derive(Clone, Copy)]
pub enum TypedFormat {
    Parquet,
    Spss,
    Stata,
    Sas,
    SasTransport,
}

impl TypedFormat {
    /// The format whose signature starts `prefix`.
    pub fn detect(prefix: &[u8]) -> Option<TypedFormat> {
        Some(match prefix {
            // The fifth byte starts a Thrift struct, so a CSV column named PAR1 does not match.
            [b'P', b'A', b'R', b'1', 0x15, ..] => TypedFormat::Parquet,
            [b'$', b'F', b'L', b'2' | b'3', ..] => TypedFormat::Spss,
            // Before Stata 13: the release, the byte order and the file type.
            [102..=115, 0..=2, 1, ..] => TypedFormat::Stata,
            _ if prefix.starts_with(b"<stata_dta>") => TypedFormat::Stata,
            _ if prefix.starts_with(b"\0\0\0\0\0\0\0\0\0\0\0\0\xC2\xEA\x81\x60") => {
                TypedFormat::Sas
            }
            _ if prefix.starts_with(b"HEADER RECORD*******LIB") => TypedFormat::SasTransport,
            _ => return None,
        })
    }

    fn get_name(self) -> &'static str {
        match self {
            TypedFormat::Parquet => "Parquet",
            TypedFormat::Spss => "SPSS",
            TypedFormat::Stata => "Stata",
            TypedFormat::Sas => "SAS",
            TypedFormat::SasTransport => "SAS transport",
        }
    }

    /// `path` locates the catalog that holds a SAS file's value labels.
    pub fn read_table(
        self,
        bytes: Vec<u8>,
        path: &Path,
        options: &ReadOptions,
    ) -> Result<LoadedTable, ParseError> {
        let budget = MemoryBudget::for_file_size(bytes.len());
        let mut builder = TableBuilder::new(budget, options.required_columns.clone());
        let path = path.to_owned();
        let decode = move || {
            match self {
                TypedFormat::Parquet => parquet::read_rows(Bytes::from(bytes), &mut builder),
                TypedFormat::Spss => spss::read_rows(&bytes, &mut builder),
                TypedFormat::Stata => stata::read_rows(&bytes, &mut builder),
                TypedFormat::Sas => sas::read_rows(bytes, &path, &mut builder),
                TypedFormat::SasTransport => sas_transport::read_rows(&bytes, &mut builder),
            }?;
            Ok(builder.into_table()?)
        };
        let result: anyhow::Result<_> =
            run_isolated(budget.limit_bytes as usize, decode)?.unwrap_or_else(|e| Err(e.into()));
        result.map_err(|error| {
            error
                .downcast()
                .unwrap_or_else(|error| ParseError::DamagedFile {
                    format: self.get_name(),
                    // A decoder's message can quote a long run of the file's bytes.
                    cause: error.to_string().chars().take(200).collect(),
                })
        })
    }
}
