//! The names of the columns that one step of the query passes to the next.

use crate::{
    export::{ExportOptions, name_scope::NameScope, program::ScoringProgram},
    util::text::replace_controls,
};

/// SQLite renames a subquery's column that has one of these names.
const RESERVED_NAMES: [&str; 2] = ["true", "false"];

/// Each is ready to write in a query. All are distinct.
pub(super) struct ColumnAliases {
    /// Indexed like `ScoringProgram::inputs`.
    pub inputs: Vec<String>,
    /// Indexed like `ExportOptions::passthrough_columns`.
    pub kept: Vec<String>,
    /// Indexed like `ScoringProgram::checklists`.
    pub totals: Vec<String>,
    pub leaf: String,
    /// Whether each rule is met.
    pub rules: Vec<String>,
    /// Each class's sum of effects, and that sum clamped.
    pub sums: Vec<String>,
    pub scores: Vec<String>,
}

impl ColumnAliases {
    /// The inputs are named first, so they keep their names in a collision.
    pub fn new(
        program: &ScoringProgram,
        options: &ExportOptions,
        quote_identifier: impl Fn(&str) -> String,
    ) -> ColumnAliases {
        let mut scope = NameScope::new(RESERVED_NAMES);
        let mut allocate_quoted = |names: Vec<String>| -> Vec<String> {
            (names.iter())
                .map(|name| quote_identifier(&scope.allocate_name(&replace_controls(name))))
                .collect()
        };
        let list_class_names = |prefix: &str| {
            let classes = program.task.classes.iter();
            Vec::from_iter(classes.map(|class| format!("{prefix}_{}", class.label)))
        };
        let checklists = program.checklists.iter();
        let rule_count = (program.state.get_active_rule_set()).map_or(0, |set| set.rules.len());
        ColumnAliases {
            inputs: allocate_quoted(program.inputs.iter().map(|f| f.name.clone()).collect()),
            kept: allocate_quoted(options.passthrough_columns.clone()),
            totals: allocate_quoted(checklists.map(|list| list.name.to_string()).collect()),
            sums: allocate_quoted(list_class_names("sum")),
            scores: allocate_quoted(list_class_names("score")),
            leaf: scope.allocate_name("leaf"),
            rules: (1..=rule_count)
                .map(|number| scope.allocate_name(&format!("r{number}")))
                .collect(),
        }
    }
}
