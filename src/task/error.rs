//! An error in a user-written TOML file, with its line number and a suggested correction.

use toml::de::DeTable;

use super::{FormulaError, MAX_FEATURES, suggestion::format_suggestion};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct TaskFileError {
    pub line: Option<usize>,
    pub message: String,
    /// The TOML key path of the invalid value, used to resolve `line`.
    key_path: Vec<String>,
}

fn get_line_number(text: &str, byte_offset: usize) -> usize {
    1 + text
        .bytes()
        .take(byte_offset)
        .filter(|&b| b == b'\n')
        .count()
}

impl TaskFileError {
    pub(super) fn new(key_path: &[&str], message: impl Into<String>) -> TaskFileError {
        TaskFileError {
            line: None,
            message: message.into(),
            key_path: key_path.iter().map(|key| key.to_string()).collect(),
        }
    }

    pub(super) fn from_formula(name: &str, error: &FormulaError) -> TaskFileError {
        let message = format!("the formula of {name:?} is invalid: {error}");
        TaskFileError::new(&["features", name, "formula"], message)
    }

    pub(super) fn from_feature_limit() -> TaskFileError {
        let message = format!("a task can have at most {MAX_FEATURES} features; remove some");
        TaskFileError::new(&["features"], message)
    }

    /// Converts a TOML parse `error` in `text` to a user-facing message.
    pub fn from_toml(text: &str, error: &toml::de::Error) -> TaskFileError {
        let parser_message = error.message().trim();
        // Serde's message has the unknown name in backticks, followed by the valid names.
        let quoted: Vec<&str> = parser_message.split('`').skip(1).step_by(2).collect();
        let message = match quoted.split_first() {
            Some((unknown_name, valid_names)) if parser_message.starts_with("unknown ") => {
                let hint = format_suggestion(unknown_name, valid_names.iter().copied());
                format!("{unknown_name:?} is not known here; {hint}")
            }
            _ if parser_message.contains("recursion") => {
                "the brackets exceed the maximum nesting depth; remove some".into()
            }
            _ if parser_message.starts_with("duplicate") => {
                format!("{parser_message}; remove one of the two")
            }
            _ => format!(
                "{parser_message}; write name = \"text\" in straight quotes, name = 0.5 or name = [1, 2]"
            ),
        };
        TaskFileError {
            line: error.span().map(|span| get_line_number(text, span.start)),
            message,
            key_path: vec![],
        }
    }

    pub(super) fn with_line_number(mut self, text: &str) -> TaskFileError {
        let root = DeTable::parse(text).ok();
        let mut table = root.as_ref().map(|root| root.get_ref());
        for key in &self.key_path {
            if let Some((key, value)) = table.and_then(|table| table.get_key_value(key.as_str())) {
                self.line = Some(get_line_number(text, key.span().start));
                table = value.get_ref().as_table();
            }
        }
        self
    }
}
