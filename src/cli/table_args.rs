//! The options that locate a table within its file.

use clap::Args;

use crate::data::ReadOptions;

#[derive(Args)]
pub struct TableArgs {
    /// The worksheet to read, in a workbook
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// The row that holds the column names, counting from 1 [default: detected]
    #[arg(long, value_name = "N")]
    pub header_row: Option<u64>,
}

impl From<&TableArgs> for ReadOptions {
    fn from(args: &TableArgs) -> ReadOptions {
        ReadOptions::new(args.sheet.as_deref(), args.header_row)
    }
}
