//! The editor for each field of the setup form.

use std::sync::Arc;

use super::{
    features,
    form::{FormField, SetupForm, build_plan_item, open_plan_dialog},
    formulas,
    proposals::open_proposals_view,
};
use crate::{
    data::RawTable,
    data::ReadOptions,
    export::{check_not_input, write_atomically},
    task::TaskFile,
    tree::GrowthOptions,
    tui::{
        Effect, EffectsResult, ViewContext,
        dialogs::{
            CONDITIONS_PROMPT, MIN_LEAF_PROMPT, format_count_input, format_probability_prompt,
            format_size_input, parse_depth, parse_min_leaf, parse_probabilities, parse_size,
            save_with_overwrite_check,
        },
        widgets::{InputDialog, Menu, parse_path_input},
    },
};

pub fn open_field_editor(form: &SetupForm, field: &FormField) -> EffectsResult {
    let task_file = form.get_task_file();
    let (case, classes) = (
        task_file.case.as_deref().unwrap_or("case"),
        form.get_class_descriptions(),
    );
    Ok(match field.clone() {
        FormField::Worksheet => open_worksheet_menu(form),
        FormField::HeaderRow => open_header_row_dialog(form),
        FormField::Target => open_target_menu(form),
        FormField::Goal => {
            let question = "The tree decides… (as in \"whether a patient has diabetes\")";
            open_plan_dialog(
                form,
                "Goal",
                question,
                task_file.goal.as_deref().unwrap_or(""),
                |plan, text| {
                    plan.task_file.goal = Some(text.into());
                    Ok(())
                },
            )
        }
        FormField::Case => open_plan_dialog(
            form,
            "Case",
            "Each row is one… (as in \"patient\")",
            task_file.case.as_deref().unwrap_or(""),
            |plan, text| {
                plan.task_file.case = Some(
                    text.trim_start_matches("a ")
                        .trim_start_matches("an ")
                        .into(),
                );
                Ok(())
            },
        ),
        FormField::ClassDescription(label) => {
            let class_index = classes
                .iter()
                .position(|(other, _)| *other == label)
                .ok_or(format!("the task has no class \"{label}\""))?;
            let question = format!("\"{label}\" means that the {case}… (as in \"has diabetes\")");
            open_plan_dialog(
                form,
                "Meaning",
                &question,
                &classes[class_index].1.clone(),
                move |plan, text| {
                    plan.task_file.classes.clone_from(&classes);
                    plan.task_file.classes[class_index].1 = text.into();
                    Ok(())
                },
            )
        }
        FormField::AddClass => {
            let question = "A short name for one outcome, as in \"diabetes\". The first class is the one whose probability is drawn. Naming a class again removes it.";
            open_plan_dialog(form, "Add a class", question, "", |plan, text| {
                let TaskFile { classes, rates, .. } = &mut plan.task_file;
                match classes.iter().position(|(label, _)| label == text) {
                    _ if text.is_empty() => return Err("type a name".into()),
                    Some(class_index) => drop(classes.remove(class_index)),
                    None => classes.push((text.into(), String::new())),
                }
                rates.clear();
                Ok(())
            })
        }
        FormField::ClassRates => {
            let task = form
                .task
                .clone()
                .map_err(|_| "define the classes and the features first")?;
            let (labels, percentages) = format_probability_prompt(
                &task,
                &task
                    .get_class_priors()
                    .unwrap_or(vec![0.0; task.classes.len()]),
            );
            let question = format!(
                "Of 100 {} where you work, how many are: {labels}? Leave it empty to go by the labels.",
                task.pluralize_case()
            );
            open_plan_dialog(
                form,
                "How common",
                &question,
                if task_file.rates.is_empty() {
                    ""
                } else {
                    &percentages
                },
                move |plan, text| {
                    let rates = if text.is_empty() {
                        vec![]
                    } else {
                        parse_probabilities(text, classes.len())?
                    };
                    plan.task_file.rates = classes
                        .iter()
                        .map(|(label, _)| label.clone())
                        .zip(rates)
                        .collect();
                    Ok(())
                },
            )
        }
        FormField::Depth => open_plan_dialog(
            form,
            "Depth",
            "At most how many questions for any one case?",
            &form.get_depth().to_string(),
            |plan, text| {
                (plan.options.depth, plan.has_default_depth) = (parse_depth(text)?, false);
                Ok(())
            },
        ),
        FormField::Conditions => open_plan_dialog(
            form,
            "Conditions",
            CONDITIONS_PROMPT,
            &format_size_input(form.plan.options.size),
            |plan, text| {
                parse_size(text).map(|size| plan.options = plan.options.clone().with_size(size))
            },
        ),
        FormField::MinLeaf => open_plan_dialog(
            form,
            "Leaf size",
            MIN_LEAF_PROMPT,
            &format_count_input(form.plan.options.min_leaf),
            |plan, text| parse_min_leaf(text).map(|count| plan.options.min_leaf = count),
        ),
        FormField::Group => open_column_menu(
            form,
            "Hold out rows together by which column?",
            ("Automatic", "a repeated id, or else duplicate rows"),
            |options| &mut options.group,
        ),
        FormField::HoldoutBy => open_column_menu(
            form,
            "Hold out the latest rows by which column?",
            ("None", "hold out rows at random"),
            |options| &mut options.holdout_by,
        ),
        FormField::Weight => open_column_menu(
            form,
            "Which column holds the case weights?",
            ("None", "every row counts the same"),
            |options| &mut options.weight,
        ),
        FormField::Feature(name) => features::open_feature_menu(form, name),
        FormField::AddFeature => features::open_add_feature_dialog(form),
        FormField::DeriveFeature => formulas::open_formula_dialog(form, ""),
        FormField::Suggest => open_proposals_view(form, false),
        FormField::Save => open_save_task_dialog(form),
        FormField::Grow => vec![],
    })
}

fn open_target_menu(form: &SetupForm) -> Vec<Effect> {
    let Some(raw_table) = &form.plan.raw_table else {
        return vec![];
    };
    let shared_form = Arc::new(form.clone());
    let items = raw_table
        .get_headers()
        .iter()
        .enumerate()
        .map(|(column_index, name)| {
            let target = Some(name.clone());
            build_plan_item(
                &shared_form,
                name,
                &raw_table.sample_values(column_index).join(", "),
                move |plan| {
                    if plan.task_file.target != target {
                        (
                            plan.task_file.target,
                            plan.task_file.classes,
                            plan.task_file.rates,
                        ) = (target.clone(), vec![], vec![]);
                        plan.task_file
                            .features
                            .retain(|(name, _)| Some(name) != target.as_ref());
                    }
                    Ok(())
                },
            )
        });
    let current_index = raw_table
        .get_headers()
        .iter()
        .position(|name| Some(name) == form.get_task_file().target.as_ref());
    vec![Effect::push_view(
        Menu::new("Which column should the tree predict?", items)
            .with_cursor(current_index.unwrap_or(0)),
    )]
}

/// Sets the option that `get_option` selects to a column, or to `None` by `default_item`.
fn open_column_menu(
    form: &SetupForm,
    title: &str,
    default_item: (&str, &str),
    get_option: fn(&mut GrowthOptions) -> &mut Option<String>,
) -> Vec<Effect> {
    let Some(raw_table) = &form.plan.raw_table else {
        return vec![];
    };
    let shared_form = Arc::new(form.clone());
    let create_item = |name: &str, detail: &str, column: Option<String>| {
        build_plan_item(&shared_form, name, detail, move |plan| {
            get_option(&mut plan.options).clone_from(&column);
            Ok(())
        })
    };
    let columns = (raw_table.get_headers().iter().enumerate())
        .filter(|(_, name)| Some(*name) != form.get_task_file().target.as_ref())
        .map(|(index, name)| {
            create_item(
                name,
                &raw_table.sample_values(index).join(", "),
                Some(name.clone()),
            )
        });
    let items = [create_item(default_item.0, default_item.1, None)]
        .into_iter()
        .chain(columns);
    vec![Effect::push_view(Menu::new(title, items))]
}

fn open_worksheet_menu(form: &SetupForm) -> Vec<Effect> {
    let Some(raw_table) = &form.plan.raw_table else {
        return vec![];
    };
    let shared_form = Arc::new(form.clone());
    let items = raw_table.get_sheet_names().iter().map(|name| {
        let (path, sheet_name) = (raw_table.get_source().path, name.clone());
        build_plan_item(&shared_form, name, "", move |plan| {
            (plan.raw_table, plan.task_file) = (
                Some(Arc::new(RawTable::from_path(
                    &path,
                    Some(sheet_name.as_str()),
                )?)),
                TaskFile::default(),
            );
            plan.options.group = None;
            Ok(())
        })
    });
    vec![Effect::push_view(Menu::new("Worksheet", items))]
}

fn open_header_row_dialog(form: &SetupForm) -> Vec<Effect> {
    let form = form.clone();
    let on_submit = move |text: &str, _, _: ViewContext| {
        let row = (!text.trim().is_empty()).then(|| text.trim().parse());
        let row = row
            .transpose()
            .map_err(|_| "type a row number, such as 4".to_string())?;
        Ok(form.rebuild_with(1, move |plan| {
            if let Some(source) = plan.raw_table.as_ref().map(|table| table.get_source()) {
                let options = ReadOptions::new(source.sheet.as_deref(), row);
                plan.raw_table = Some(Arc::new(RawTable::from_path(&source.path, options)?));
                let headers = plan.raw_table.iter().flat_map(|table| table.get_headers());
                let headers: Vec<_> = headers.collect();
                plan.task_file
                    .target
                    .take_if(|target| !headers.contains(&&*target));
            }
            Ok(())
        }))
    };
    let question = "Which row holds the column names? Leave it empty to detect that.";
    vec![Effect::push_view(InputDialog::new(
        "Header row",
        question,
        on_submit,
    ))]
}

fn open_save_task_dialog(form: &SetupForm) -> Vec<Effect> {
    let text = form
        .task
        .as_ref()
        .map_or(form.get_task_file().clone(), |task| {
            form.get_task_file().complete_from(task)
        })
        .to_toml();
    let data_path = form
        .plan
        .raw_table
        .as_ref()
        .map(|raw_table| raw_table.get_source().path);
    let input_paths = [data_path, form.plan.task_path.clone()];
    let on_submit = move |name: &str, _, _: ViewContext| {
        let (text, path) = (text.clone(), parse_path_input(name)?.with_extension("toml"));
        check_not_input(&path, input_paths.iter().flatten()).map_err(|error| error.to_string())?;
        save_with_overwrite_check(path, move |path, force| {
            let text = text.clone();
            Effect::run_in_background("saving", move || {
                write_atomically(&path, force, text.as_bytes())?;
                Ok(vec![Effect::ShowMessage(format!(
                    "saved the task as {}",
                    path.display()
                ))])
            })
        })
    };
    vec![Effect::push_view(
        InputDialog::new("Save as a task file", "File name:", on_submit)
            .with_selected_text("task.toml"),
    )]
}
