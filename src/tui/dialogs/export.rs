//! The dialogs that export a tree, its labels or a copy of its session.

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::{
    controller::Command,
    export::{ExportFormat, ExportOptions, SqlDialect},
    task::FeatureRole,
    tui::{
        Effect, EffectsResult, ViewContext,
        widgets::{InputDialog, Pager, parse_path_input},
    },
};

/// Saves to `path`, asking for confirmation first if it exists. The second argument of `save` is
/// whether to overwrite.
pub fn save_with_overwrite_check(
    path: PathBuf,
    save: impl Fn(PathBuf, bool) -> Effect + Send + 'static,
) -> EffectsResult {
    if !path.exists() {
        return Ok(vec![save(path, false), Effect::CloseView]);
    }
    if crate::session::is_session_file(&path) {
        return Err(format!(
            "{} is a session; choose another name",
            path.display()
        ));
    }
    let confirmation_dialog = Pager::from_text(
        "Replace the file?",
        format!("{} already exists.", path.display()),
    );
    let confirmation_dialog =
        confirmation_dialog.with_key_handler(("y", "replace it"), move |_| {
            vec![
                Effect::CloseView,
                save(path.clone(), true),
                Effect::CloseView,
            ]
        });
    Ok(vec![Effect::push_view(
        confirmation_dialog.with_key_handler(("n", "keep it"), |_| vec![Effect::CloseView]),
    )])
}

/// Runs before the dialog that offers to replace a file.
fn check_output_path(path: &Path, cx: ViewContext) -> Result<(), String> {
    let checked = cx.get_controller().check_output_path(path);
    checked.map_err(|error| error.to_string())
}

/// The session's file stem, which is the default name for exported files.
fn get_session_stem(cx: ViewContext) -> String {
    cx.get_controller()
        .get_session()
        .get_path()
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn format_current_directory() -> String {
    std::env::current_dir()
        .unwrap_or_default()
        .display()
        .to_string()
}

/// The name and the help text of each variant of `T`.
fn describe_variants<T: ValueEnum>() -> Vec<String> {
    let describe_variant = |variant: &T| {
        let value = variant.to_possible_value()?;
        Some(format!("{:10}{}", value.get_name(), value.get_help()?))
    };
    (T::value_variants().iter().filter_map(describe_variant)).collect()
}

fn save_export(path: PathBuf, format: ExportFormat, options: ExportOptions) -> EffectsResult {
    save_with_overwrite_check(path, move |path, force| {
        Effect::RunCommand(Command::Export {
            path,
            format,
            options: options.clone(),
            force,
        })
    })
}

fn build_kept_columns_dialog(
    path: PathBuf,
    options: ExportOptions,
    cx: ViewContext,
) -> InputDialog {
    let on_submit = move |text: &str, _, cx: ViewContext| {
        let names = text
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty());
        let passthrough_columns = match cx.get_state().get_task().get_feature(text) {
            Some(feature) => vec![feature.name.clone()],
            None => names.map(String::from).collect(),
        };
        let options = ExportOptions {
            passthrough_columns,
            ..options.clone()
        };
        save_export(path.clone(), ExportFormat::Sql, options)
    };
    let mut features = cx.get_state().get_task().features.iter();
    let identifier = features.find(|feature| feature.role == FeatureRole::Identifier);
    let question = "Columns to copy into the result, such as an id to join on. Separate several with commas, or leave it empty:";
    InputDialog::new("SQL: columns to keep", question, on_submit)
        .with_selected_text(identifier.map_or("", |feature| &feature.name))
}

fn build_table_dialog(path: PathBuf, options: ExportOptions) -> InputDialog {
    let default_name = options.table_name.clone();
    let on_submit = move |name: &str, dialect_index: usize, cx: ViewContext| {
        if name.split('.').any(str::is_empty) {
            return Err("type a table's name, such as visits or clinic.visits".into());
        }
        let options = ExportOptions {
            table_name: name.into(),
            dialect: SqlDialect::value_variants()[dialect_index],
            ..options.clone()
        };
        let dialog = build_kept_columns_dialog(path.clone(), options, cx);
        Ok(vec![Effect::CloseView, Effect::push_view(dialog)])
    };
    let question = "The table that the query reads, as NAME or SCHEMA.NAME:";
    InputDialog::new("SQL: table", question, on_submit)
        .with_choices(describe_variants::<SqlDialect>())
        .with_selected_text(&default_name)
}

pub fn build_export_dialog(cx: ViewContext) -> InputDialog {
    let is_draft = cx.get_state().get_tree_approval().is_none();
    let on_submit = move |name: &str, format_index: usize, cx: ViewContext| {
        let mut path = parse_path_input(name)?;
        let selected_format = ExportFormat::value_variants()[format_index];
        // A recognised file extension overrides the format selected in the list.
        let format = match (ExportFormat::from_path(&path), selected_format) {
            (Some(ExportFormat::Html), ExportFormat::OnePage) => selected_format,
            (Some(format), _) => format,
            (None, _) => {
                path.add_extension(selected_format.get_extension());
                selected_format
            }
        };
        check_output_path(&path, cx)?;
        let options = ExportOptions {
            allow_draft: is_draft,
            ..ExportOptions::default()
        };
        match format {
            ExportFormat::Sql => Ok(vec![
                Effect::CloseView,
                Effect::push_view(build_table_dialog(path, options)),
            ]),
            _ => save_export(path, format, options),
        }
    };
    let (title, warning) = match is_draft {
        true => (
            "Export a draft",
            "The tree is not approved, so the file will be marked as a draft. ",
        ),
        false => ("Export", ""),
    };
    let question = format!("{warning}File name, in {}:", format_current_directory());
    InputDialog::new(title, question, on_submit)
        .with_choices(describe_variants::<ExportFormat>())
        .with_selected_text(&get_session_stem(cx))
}

pub fn build_label_export_dialog(cx: ViewContext) -> InputDialog {
    let on_submit = |name: &str, _, cx: ViewContext| {
        let path = parse_path_input(name)?;
        check_output_path(&path, cx)?;
        save_with_overwrite_check(path, |path, force| {
            Effect::RunCommand(Command::ExportLabels { path, force })
        })
    };
    InputDialog::new(
        "Export labels",
        format!("File name, in {}:", format_current_directory()),
        on_submit,
    )
    .with_selected_text(&format!("{}-labels.csv", get_session_stem(cx)))
}

pub fn build_review_copy_dialog(cx: ViewContext) -> InputDialog {
    let on_submit = |name: &str, _, cx: ViewContext| {
        let path = parse_path_input(name)?;
        check_output_path(&path, cx)?;
        Ok(vec![
            Effect::RunCommand(Command::CopyForReview(path)),
            Effect::CloseView,
        ])
    };
    let question = format!(
        "The copy holds no rows, and no reply that could quote one. File name, in {}:",
        format_current_directory()
    );
    InputDialog::new("Copy for review", question, on_submit)
        .with_selected_text(&format!("{}-review.espalier", get_session_stem(cx)))
}
