//! The dialog that sets the name on edits, comments and approvals.

use crate::{
    controller::{Command, ReviewCommand},
    tui::{Effect, ViewContext, widgets::InputDialog},
};

pub fn build_author_dialog(cx: ViewContext) -> InputDialog {
    let on_submit = |name: &str, _, _: ViewContext| {
        Ok(vec![
            Effect::RunCommand(Command::Review(ReviewCommand::SetAuthor(name.into()))),
            Effect::CloseView,
            Effect::SaveUserName(name.into()),
        ])
    };
    let question = "The name on your edits, comments and approvals from now on:";
    InputDialog::new("Your name", question, on_submit).with_selected_text(cx.user_name)
}
