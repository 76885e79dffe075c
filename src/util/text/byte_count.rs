//! Formats the size of a download.

/// As in "91 MB" or "3.4 GB".
pub fn format_byte_count(byte_count: u64) -> String {
    match byte_count as f64 / 1e6 {
        megabytes @ ..1e3 => format!("{megabytes:.0} MB"),
        megabytes => format!("{:.1} GB", megabytes / 1e3),
    }
}
