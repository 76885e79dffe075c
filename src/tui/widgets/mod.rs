//! The generic dialogs (menu, input dialog, pager and file picker), and their text inputs.

mod auc_chart;
mod file_picker;
mod input_dialog;
mod list_filter;
mod menu;
mod pager;
mod text_field;

pub use auc_chart::AucChart;
pub use file_picker::{FilePicker, parse_path_input};
pub use input_dialog::{InputDialog, parse_number, parse_percentage};
pub use menu::{Menu, MenuItem};
pub use pager::Pager;
pub use text_field::TextField;
