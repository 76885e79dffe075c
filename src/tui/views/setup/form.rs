//! The setup form's state: the plan, the task inferred from it, and the list of fields.

use std::sync::Arc;

use crate::{
    controller::{Command, ControllerError, SessionPlan},
    data::{ColumnReading, DataError, ParseError},
    task::{Task, TaskFile},
    tui::{
        Effect, ViewContext,
        widgets::{InputDialog, MenuItem},
    },
};

#[derive(Clone, Debug, PartialEq)]
pub enum FormField {
    Grow,
    Worksheet,
    HeaderRow,
    Target,
    Goal,
    Case,
    Suggest,
    ClassDescription(String),
    AddClass,
    ClassRates,
    Depth,
    Conditions,
    MinLeaf,
    Group,
    HoldoutBy,
    Weight,
    Feature(String),
    AddFeature,
    DeriveFeature,
    Save,
}

#[derive(Clone)]
pub struct SetupForm {
    pub(super) plan: SessionPlan,
    /// The inferred task, or the plan's validation error.
    pub(super) task: Result<Task, String>,
    /// A column that can be read in two ways, which keys 1 and 2 choose between.
    pub(super) ambiguity: Option<(String, [ColumnReading; 2])>,
    /// The column that groups the rows, whether chosen or detected.
    pub(super) group_column: Option<String>,
    pub(super) notes: Vec<String>,
    pub(super) fields: Vec<FormField>,
    pub(super) cursor: usize,
}

impl SetupForm {
    pub(super) fn get_depth(&self) -> u32 {
        let task = self.task.as_ref();
        task.map_or(self.plan.options.depth, |task| {
            self.plan.resolve_depth(task)
        })
    }

    /// Scans every column, so call it on a background thread.
    pub fn new(mut plan: SessionPlan) -> SetupForm {
        let raw_table = plan.raw_table.clone();
        if plan.task_file.target.is_none() {
            plan.task_file.target = raw_table
                .as_ref()
                .and_then(|raw_table| raw_table.guess_target())
                .map(String::from);
        }
        let inferred = plan.infer_task_and_options();
        let group_column = (inferred.as_ref().ok())
            .and_then(|(_, options)| options.partition.as_ref()?.identity.group_column.clone());
        let ambiguity = match &inferred {
            Err(ControllerError::Data(DataError {
                cause:
                    ParseError::AmbiguousCell {
                        column, readings, ..
                    },
                ..
            })) => Some((column.clone(), (**readings).clone())),
            _ => None,
        };
        let task = inferred
            .map(|(task, _)| task)
            .map_err(|error| error.to_string());
        let notes = raw_table
            .iter()
            .zip(&task)
            .flat_map(|(raw_table, task)| raw_table.collect_inference_notes(task))
            .collect();
        let mut form = SetupForm {
            plan,
            task,
            ambiguity,
            group_column,
            notes,
            fields: vec![],
            cursor: 0,
        };
        let worksheet_count = raw_table
            .as_ref()
            .map_or(0, |raw_table| raw_table.get_sheet_names().len());
        let feature_names = match &raw_table {
            Some(raw_table) => raw_table
                .get_headers()
                .iter()
                .filter(|name| Some(*name) != form.get_task_file().target.as_ref())
                .chain(
                    form.get_task_file()
                        .iter_derived_specs()
                        .map(|(name, _)| name),
                )
                .cloned()
                .collect(),
            None => form
                .get_task_file()
                .features
                .iter()
                .map(|(name, _)| name.clone())
                .collect::<Vec<_>>(),
        };
        form.fields = ((worksheet_count > 1)
            .then_some(FormField::Worksheet)
            .into_iter())
        .chain(raw_table.is_some().then_some(FormField::Target))
        .chain([FormField::Goal, FormField::Case])
        .chain(
            form.get_class_descriptions()
                .into_iter()
                .map(|(label, _)| FormField::ClassDescription(label)),
        )
        .chain((raw_table.is_none() || form.task.is_err()).then_some(FormField::AddClass))
        .chain([
            FormField::ClassRates,
            FormField::Depth,
            FormField::Conditions,
        ])
        .chain(raw_table.is_some().then_some(FormField::MinLeaf))
        .chain(raw_table.iter().flat_map(|_| {
            [
                FormField::Group,
                FormField::HoldoutBy,
                FormField::Weight,
                FormField::HeaderRow,
            ]
        }))
        .chain([FormField::Suggest])
        .chain(feature_names.into_iter().map(FormField::Feature))
        .chain(raw_table.is_none().then_some(FormField::AddFeature))
        .chain([FormField::DeriveFeature, FormField::Save, FormField::Grow])
        .collect();
        form
    }

    pub(super) fn get_task_file(&self) -> &TaskFile {
        &self.plan.task_file
    }

    /// Each class label with the user's description, which may be empty.
    pub(super) fn get_class_descriptions(&self) -> Vec<(String, String)> {
        match &self.task {
            Ok(task) if self.get_task_file().classes.is_empty() => task
                .classes
                .iter()
                .map(|class| (class.label.clone(), String::new()))
                .collect(),
            _ => self.get_task_file().classes.clone(),
        }
    }

    /// Whether the form itself shows an error. It does not check every cell, unlike growth.
    pub fn has_error(&self) -> bool {
        self.task.is_err()
    }

    /// Applies `update` to the plan in the background, then closes `open_dialog_count` dialogs and
    /// replaces the form.
    pub(super) fn rebuild_with(
        &self,
        open_dialog_count: usize,
        update: impl FnOnce(&mut SessionPlan) -> anyhow::Result<()> + Send + 'static,
    ) -> Vec<Effect> {
        let (mut plan, field, cursor) = (
            self.plan.clone(),
            self.fields[self.cursor].clone(),
            self.cursor,
        );
        vec![Effect::run_in_background("checking", move || {
            update(&mut plan)?;
            let mut form = SetupForm::new(plan);
            // Advance the cursor to the next field, except after a feature edit or an addition.
            let cursor_advance = usize::from(!matches!(
                field,
                FormField::Feature(_)
                    | FormField::AddClass
                    | FormField::AddFeature
                    | FormField::DeriveFeature
            ));
            let next_index = form
                .fields
                .iter()
                .position(|other| *other == field)
                .map(|index| index + cursor_advance);
            form.cursor = next_index.unwrap_or(cursor).min(form.fields.len() - 1);
            Ok((0..=open_dialog_count)
                .map(|_| Effect::CloseView)
                .chain([Effect::push_view(form)])
                .collect())
        })]
    }

    pub(super) fn start_growth(&self, cx: ViewContext) -> Vec<Effect> {
        let (plan, user_name) = (self.plan.clone(), cx.user_name.to_string());
        vec![Effect::run_in_background("starting", move || {
            start_new_session(&plan, &user_name)
        })]
    }
}

/// Creates the session for `plan` and starts growth.
pub fn start_new_session(plan: &SessionPlan, user_name: &str) -> anyhow::Result<Vec<Effect>> {
    Ok(vec![
        Effect::open_session(plan.start_session(user_name)?),
        Effect::RunCommand(Command::FinishGrowth),
    ])
}

/// Opens an input dialog that calls `update` with the plan and the entered text.
pub fn open_plan_dialog(
    form: &SetupForm,
    title: &str,
    question: &str,
    initial_text: &str,
    update: impl Fn(&mut SessionPlan, &str) -> Result<(), String> + Send + 'static,
) -> Vec<Effect> {
    let form = form.clone();
    let on_submit = move |text: &str, _, _: ViewContext| {
        let mut updated_plan = form.plan.clone();
        update(&mut updated_plan, text)?;
        Ok(form.rebuild_with(1, |plan| {
            *plan = updated_plan;
            Ok(())
        }))
    };
    vec![Effect::push_view(
        InputDialog::new(title, question, on_submit).with_selected_text(initial_text),
    )]
}

/// A menu item that calls `update` on the plan.
pub fn build_plan_item(
    form: &Arc<SetupForm>,
    name: &str,
    detail: &str,
    update: impl Fn(&mut SessionPlan) -> anyhow::Result<()> + Clone + Send + 'static,
) -> MenuItem {
    let form = form.clone();
    MenuItem::new(name, detail, move |_| form.rebuild_with(0, update.clone()))
}
