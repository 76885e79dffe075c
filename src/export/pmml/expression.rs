//! PMML expression builders.

use crate::export::markup::{escape_markup, render_element};
use crate::util::text::is_unsafe_control;

/// Its groups are the year, the month and the day.
pub const ISO_DATE_PATTERN: &str = "(?s)\\A(\\d{4})-(\\d\\d)-(\\d\\d).*";

pub fn render_apply(function: &str, arguments: &[String]) -> String {
    render_element("Apply", &[("function", function)], &arguments.concat())
}

/// Left-folds `arguments` with the binary PMML `function`.
pub fn reduce_with_function(
    function: &str,
    arguments: impl IntoIterator<Item = String>,
) -> Option<String> {
    arguments
        .into_iter()
        .reduce(|accumulator, next| render_apply(function, &[accumulator, next]))
}

pub fn render_field_ref(name: &str) -> String {
    render_element("FieldRef", &[("field", name)], "")
}

/// Uses CDATA where possible, because PMML4S keeps only the last fragment of a text node that its
/// parser splits.
fn render_constant(data_type: &str, value: &str) -> String {
    let is_cdata_safe = !value.contains("]]>") && !value.contains(is_unsafe_control);
    let inner = if is_cdata_safe {
        format!("<![CDATA[{value}]]>")
    } else {
        escape_markup(value)
    };
    render_element("Constant", &[("dataType", data_type)], &inner)
}

pub fn render_double(value: f64) -> String {
    render_constant("double", &format!("{value:?}"))
}

pub fn render_string(value: &str) -> String {
    render_constant("string", value)
}

pub fn render_derived_field(name: &str, expression: &str) -> String {
    render_element(
        "DerivedField",
        &[
            ("name", name),
            ("optype", "continuous"),
            ("dataType", "double"),
        ],
        expression,
    )
}

pub fn match_whole_text(expression: &str, pattern: &str) -> String {
    let anchored = render_string(&format!("(?s)\\A(?:{pattern})\\z"));
    render_apply("matches", &[expression.into(), anchored])
}

/// Whether `text` starts with a date such as 2024-01-31.
pub fn render_iso_date_check(text: &str) -> String {
    match_whole_text(text, "\\d{4}-\\d\\d-\\d\\d.*")
}
