//! Text formatting shared by every front and export.

mod abbreviate;
mod byte_count;
mod controls;
mod function_words;
mod percent;
mod plural;
mod remedy;
mod sanitize;
mod truncate;

pub use abbreviate::abbreviate_among;
pub use byte_count::format_byte_count;
pub use controls::{escape_spreadsheet_formula, is_unsafe_control, replace_controls};
pub use function_words::is_function_word;
pub use percent::{format_percent, format_points};
pub use plural::{format_count, pluralize};
pub use remedy::{enable_screen_remedies, select_remedy};
pub use sanitize::sanitize_text;
pub use truncate::truncate_with_ellipsis;
