//! A condition's threshold or categories as typed text.

use crate::{
    data::{normalize_text, parse_date, parse_number, parse_time},
    task::{NumberUnit, Task, format_suggestion},
    tree::{Condition, Predicate, Side},
};

/// The prompt, and the text for the condition's current value.
pub fn format_condition_prompt(
    Condition { test, side }: &Condition,
    task: &Task,
) -> (String, String) {
    match &test.predicate {
        Predicate::Threshold { threshold } => {
            let relation = if *side == Side::Yes {
                "above"
            } else {
                "at most"
            };
            (
                format!("{} is {relation}:", test.feature),
                test.get_unit(task).format_value(*threshold),
            )
        }
        Predicate::Category { yes, no } => {
            let category_list = [&yes[..], no].concat().join(" | ");
            (
                format!("Some of {category_list}, with | between them:"),
                if *side == Side::Yes { yes } else { no }.join(" | "),
            )
        }
        _ => (format!("{}:", test.feature), String::new()),
    }
}

pub fn parse_predicate(
    Condition { test, side }: &Condition,
    text: &str,
    task: &Task,
) -> Result<Predicate, String> {
    let threshold = match (&test.predicate, test.get_unit(task)) {
        (Predicate::Threshold { .. }, NumberUnit::Date) => {
            parse_date(text).ok_or("write a date such as 2024-01-31")?
        }
        (Predicate::Threshold { .. }, NumberUnit::Time) => {
            parse_time(text).ok_or("write a time such as 17:30")?
        }
        (Predicate::Threshold { .. }, _) => {
            parse_number(text).ok_or("write a number such as 12.5")?
        }
        (Predicate::Category { yes, no }, _) => {
            let iter_categories = || yes.iter().chain(no);
            let names: Vec<&str> = text.split('|').map(str::trim).collect();
            if let Some(name) = names.iter().find(|name| {
                iter_categories().all(|category| normalize_text(category) != normalize_text(name))
            }) {
                return Err(format!(
                    "{name:?} is not a category; {}",
                    format_suggestion(name, iter_categories().map(String::as_str))
                ));
            }
            let (selected, unselected) = iter_categories().cloned().partition(|category| {
                names
                    .iter()
                    .any(|name| normalize_text(name) == normalize_text(category))
            });
            let (yes, no): (Vec<_>, Vec<_>) = if *side == Side::Yes {
                (selected, unselected)
            } else {
                (unselected, selected)
            };
            return match yes.is_empty() || no.is_empty() {
                true => Err("leave at least one category out".into()),
                false => Ok(Predicate::Category { yes, no }),
            };
        }
        _ => return Err("this condition can only be dropped".into()),
    };
    Ok(Predicate::Threshold { threshold })
}
