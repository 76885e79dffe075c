//! Dialogs with no state of their own. Each configures a menu, an input dialog or a pager.

mod author;
mod browse;
mod export;
mod formula;
mod jobs;
mod model;
mod node;
mod size;
mod text_tests;
mod tree;

pub use author::build_author_dialog;
pub use browse::{
    build_activity_pager, build_command_palette, build_help_pager, build_search_menu,
    build_theme_menu,
};
pub use export::{
    build_export_dialog, build_label_export_dialog, build_review_copy_dialog,
    save_with_overwrite_check,
};
pub use formula::{FORMULA_QUESTION, FORMULA_TITLE, open_formula_menu, split_definition};
pub use jobs::{
    build_confirmation_dialog, build_proposal_dialog, describe_download, format_state_diff,
    open_data_file_menu,
};
pub use model::build_model_menu;
pub use node::{
    build_decision_menu, build_edit_menu, build_note_dialog, build_override_dialog,
    build_steer_dialog, build_veto_dialog, build_veto_list_menu, format_probability_prompt,
    open_missing_side_menu, parse_probabilities,
};
pub use size::{
    CONDITIONS_PROMPT, MIN_LEAF_PROMPT, build_conditions_dialog, build_min_leaf_dialog,
    format_count_input, format_size_input, parse_min_leaf, parse_size,
};
pub use text_tests::build_text_tests_menu;
pub use tree::{
    build_class_rates_dialog, build_depth_dialog, build_learning_rate_dialog, build_policy_menu,
    parse_depth,
};

use super::{Effect, EffectsResult};
use crate::controller::TreeEdit;

/// The effects that apply `edit` and then close the dialog.
fn apply_edit_and_close(edit: TreeEdit) -> EffectsResult {
    Ok(vec![Effect::apply_edit(edit), Effect::CloseView])
}
