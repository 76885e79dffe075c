//! Identifiers, literals and input expressions in each SQL dialect.

use super::aliases::ColumnAliases;
use crate::{
    data::{BOOLEAN_SPELLINGS, MISSING_MARKERS, NUMERIC_MISSING_MARKERS, is_indicator},
    export::{
        ExportOptions, SqlDialect,
        control_characters::escape_controls,
        program::{ScoringProgram, get_missing_sentinels, is_case_sensitive},
    },
    task::{Feature, FeatureKind, NumberUnit},
    util::text::{is_unsafe_control, replace_controls},
};

pub(super) struct SqlRenderer<'a> {
    pub program: &'a ScoringProgram<'a>,
    pub options: &'a ExportOptions,
    pub aliases: ColumnAliases,
}

/// Adds an exponent, so that every engine parses the literal as a double and not as a decimal.
pub(super) fn format_double(value: f64) -> String {
    let text = format!("{value:?}");
    if text.contains('e') {
        text
    } else {
        format!("{text}e0")
    }
}

pub(super) fn join_strings(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    items.into_iter().collect::<Vec<_>>().join(separator)
}

/// No portable identifier syntax escapes a control character, so its symbol is written.
fn quote_identifier(dialect: SqlDialect, name: &str) -> String {
    let name = replace_controls(name);
    match dialect {
        SqlDialect::Standard => format!("\"{}\"", name.replace('"', "\"\"")),
        SqlDialect::Spark => format!("`{}`", name.replace('`', "``")),
    }
}

impl<'a> SqlRenderer<'a> {
    pub(super) fn new(program: &'a ScoringProgram, options: &'a ExportOptions) -> SqlRenderer<'a> {
        let quote_name = |name: &str| quote_identifier(options.dialect, name);
        SqlRenderer {
            program,
            options,
            aliases: ColumnAliases::new(program, options, quote_name),
        }
    }

    pub(super) fn quote_identifier(&self, name: &str) -> String {
        quote_identifier(self.options.dialect, name)
    }

    /// An expression for exactly `text`, with no control character written literally.
    pub(super) fn quote_string(&self, text: &str) -> String {
        let quote = |text: &str| format!("'{}'", text.replace('\'', "''"));
        match self.options.dialect {
            // The engines share no character function (CHR or CHAR), but they share JSON's escapes.
            SqlDialect::Standard if text.contains(is_unsafe_control) => {
                let array = escape_controls(&serde_json::json!([text]).to_string());
                format!("(JSON({}) ->> 0)", quote(&array))
            }
            SqlDialect::Standard => quote(text),
            // Spark substitutes `${name}` with a config variable, so "$" is escaped.
            SqlDialect::Spark => {
                let escaped = text
                    .replace('\\', "\\\\")
                    .replace('\'', "\\'")
                    .replace('$', "\\u0024");
                format!("'{}'", escape_controls(&escaped))
            }
        }
    }

    /// A class label as `predict` writes it.
    pub(super) fn quote_label(&self, class: usize) -> String {
        self.quote_string(&replace_controls(&self.program.task.classes[class].label))
    }

    /// Converts a numeric column, given as it is typed and as text, to a double.
    ///
    /// The conversion goes through text, as it does for `predict`: a 32-bit 0.1 prints as 0.1 but
    /// widens to 0.100000001, and PostgreSQL has no cast from a boolean to a double.
    fn cast_to_double(&self, feature: &Feature, column: &str, text: &str) -> String {
        let cast = |value: &str| format!("CAST({value} AS {})", self.get_type_names().1);
        if is_indicator(feature) {
            let arms = [0, 1].map(|value| {
                let words = BOOLEAN_SPELLINGS.map(|pair| self.quote_string(pair[value]));
                format!("WHEN LOWER({text}) IN ({}) THEN {value}", words.join(", "))
            });
            return format!("CASE {} ELSE {} END", arms.join("\n      "), cast(text));
        }
        match self.options.dialect {
            // SQLite rounds a number that it prints, and is the one engine whose REAL has 64 bits.
            SqlDialect::Standard => format!(
                "CASE WHEN {} = 0.1e0\n      THEN {}\n      ELSE {} END",
                cast("CAST(0.1 AS REAL)"),
                cast(column),
                cast(text)
            ),
            SqlDialect::Spark => cast(text),
        }
    }

    /// The dialect's text and floating-point type names.
    pub(super) fn get_type_names(&self) -> (&str, &str) {
        match self.options.dialect {
            SqlDialect::Standard => ("TEXT", "DOUBLE PRECISION"),
            SqlDialect::Spark => ("STRING", "DOUBLE"),
        }
    }

    /// An expression that normalises the column of `feature`, whether it is stored typed or as
    /// text. Except for categories, missing-value markers become NULL.
    pub(super) fn render_input(&self, feature: &Feature) -> String {
        let text_type = self.get_type_names().0;
        // SQLite treats an unknown, unqualified, double-quoted column name as a string literal.
        let column = format!("source.{}", self.quote_identifier(&feature.name));
        let text = format!("TRIM(CAST({column} AS {text_type}))");
        let null_if_missing = |extra_markers: &[&str], value: String| {
            let declared_markers = feature
                .missing
                .iter()
                .map(|marker| marker.to_ascii_lowercase());
            let markers = MISSING_MARKERS
                .iter()
                .chain(extra_markers)
                .map(|marker| marker.to_string())
                .chain(declared_markers);
            let markers = join_strings(markers.map(|marker| self.quote_string(&marker)), ", ");
            format!(
                "CASE WHEN LOWER({text})\n      IN ({markers})\n    THEN NULL\n    ELSE {value}\n  END"
            )
        };
        match feature.kind {
            FeatureKind::Number {
                unit: NumberUnit::Date,
                ..
            } => null_if_missing(&NUMERIC_MISSING_MARKERS, format!("SUBSTR({text}, 1, 10)")),
            // Pads 9:30 to 09:30, so that times compare as text.
            FeatureKind::Number {
                unit: NumberUnit::Time,
                ..
            } => null_if_missing(
                &NUMERIC_MISSING_MARKERS,
                format!(
                    "SUBSTR(CASE WHEN {text} LIKE '_:%' THEN '0' || {text} ELSE {text} END, 1, 5)"
                ),
            ),
            FeatureKind::Number { .. } => {
                let number = self.cast_to_double(feature, &column, &text);
                let codes = get_missing_sentinels(feature).into_iter();
                null_if_missing(
                    &NUMERIC_MISSING_MARKERS,
                    codes.fold(number, |value, code| {
                        format!("NULLIF({value}, {})", format_double(code))
                    }),
                )
            }
            FeatureKind::Category { .. } if is_case_sensitive(feature) => text,
            FeatureKind::Category { .. } => format!("LOWER({text})"),
            FeatureKind::Text => null_if_missing(&[], text.clone()),
        }
    }
}
