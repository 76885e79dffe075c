//! Dialogs for the number of conditions and the minimum leaf size.

use super::apply_edit_and_close;
use crate::{
    controller::TreeEdit,
    tree::{GrowthOptions, TreeSize},
    tui::{ViewContext, widgets::InputDialog},
};

pub const CONDITIONS_PROMPT: &str =
    "At most how many conditions in the whole tree? Leave it empty to let the data choose.";
pub const MIN_LEAF_PROMPT: &str =
    "At least how many rows in a leaf? Leave it empty to scale it to the table.";

/// `None` for an empty `text`.
fn parse_optional_count(text: &str, min_count: u32) -> Result<Option<u32>, String> {
    match text.parse() {
        Ok(count) if count >= min_count => Ok(Some(count)),
        _ if text.is_empty() => Ok(None),
        _ => Err(format!(
            "type a whole number of at least {min_count}, or nothing"
        )),
    }
}

pub fn parse_size(text: &str) -> Result<TreeSize, String> {
    Ok(parse_optional_count(text, 0)?.map_or(TreeSize::Auto, TreeSize::Conditions))
}

pub fn parse_min_leaf(text: &str) -> Result<Option<u32>, String> {
    parse_optional_count(text, 1)
}

pub fn format_count_input(count: Option<u32>) -> String {
    count.map(|count| count.to_string()).unwrap_or_default()
}

pub fn format_size_input(size: TreeSize) -> String {
    match size {
        TreeSize::Conditions(count) => count.to_string(),
        TreeSize::Auto | TreeSize::FullDepth => String::new(),
    }
}

pub fn build_conditions_dialog(cx: ViewContext) -> InputDialog {
    let on_submit =
        |text: &str, _, _: ViewContext| apply_edit_and_close(TreeEdit::Resize(parse_size(text)?));
    InputDialog::new("Conditions", CONDITIONS_PROMPT, on_submit)
        .with_selected_text(&format_size_input(cx.get_state().get_options().size))
}

pub fn build_min_leaf_dialog(cx: ViewContext) -> InputDialog {
    let on_submit = |text: &str, _, cx: ViewContext| {
        apply_edit_and_close(TreeEdit::SetGrowthOptions(Box::new(GrowthOptions {
            min_leaf: parse_min_leaf(text)?,
            ..cx.get_state().get_options().clone()
        })))
    };
    InputDialog::new("Leaf size", MIN_LEAF_PROMPT, on_submit)
        .with_selected_text(&format_count_input(cx.get_state().get_options().min_leaf))
}
