//! Writes to stdout and stderr, with control characters replaced or escaped.

use std::io::{self, Write};

use anyhow::Result;

use crate::{export::escape_controls, util::text::sanitize_text};

fn sanitize_lines(text: &str) -> String {
    text.lines()
        .map(|line| sanitize_text(line) + "\n")
        .collect()
}

/// Writes human-readable output, with control characters replaced.
pub fn print_stdout(text: &str) -> Result<()> {
    Ok(io::stdout().write_all(sanitize_lines(text).as_bytes())?)
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    let text = escape_controls(&format!("{value:#}\n"));
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// Writes progress or an error. Write failures are ignored, because they cannot be reported.
pub fn print_stderr(text: &str) {
    let _ = io::stderr().write_all(sanitize_lines(text).as_bytes());
}
