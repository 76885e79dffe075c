//! Exports one SELECT whose common table expressions normalise the inputs, find the leaf or the
//! matching rules, and compute the outputs.

mod aliases;
mod checks;
mod formulas;
mod plan;
mod renderer;

use plan::QueryStep;
use renderer::{SqlRenderer, join_strings};

use super::{
    ExportOptions, SqlDialect,
    name_scope::NameScope,
    program::{ScoringProgram, format_header_lines},
};

/// `kept` is the expression of each passthrough column.
fn render_select(kept: &[String], columns: &[String], source: &str) -> String {
    let columns = [kept, columns].concat().join(",\n  ");
    format!("SELECT\n  {columns}\nFROM {source}")
}

fn build_input_step(renderer: &SqlRenderer) -> QueryStep {
    let inputs = renderer
        .program
        .iter_columns()
        .zip(&renderer.aliases.inputs);
    let mut columns: Vec<String> = inputs
        .map(|(feature, alias)| format!("{} AS {alias}", renderer.render_input(feature)))
        .collect();
    if columns.is_empty() {
        columns.push(format!("1 AS {}", renderer.aliases.leaf));
    }
    QueryStep {
        name: "inputs",
        comment: match renderer.options.dialect {
            SqlDialect::Standard => {
                "Read each column, typed or as text. A marker for a missing value becomes NULL.\n\
                 -- The test on 0.1 holds only in SQLite. Elsewhere a number is read through its text,\n\
                 -- so that a 32-bit float compares by its printed value."
            }
            SqlDialect::Spark => {
                "Read each column, typed or as text. A marker for a missing value becomes NULL."
            }
        },
        columns,
    }
}

pub fn render_sql(program: &ScoringProgram, options: &ExportOptions) -> String {
    let renderer = SqlRenderer::new(program, options);
    let plan = match program.state.get_active_rule_set() {
        Some(rules) => renderer.build_rule_set_plan(rules),
        None => renderer.build_tree_plan(),
    };
    let steps = std::iter::once(build_input_step(&renderer))
        .chain(renderer.build_formula_step())
        .chain(plan.steps);
    let kept_names = (options.passthrough_columns.iter())
        .map(|column| renderer.quote_identifier(column))
        .zip(&renderer.aliases.kept);
    let (mut kept, kept_outputs): (Vec<_>, Vec<_>) = kept_names
        .map(|(name, alias)| match name == *alias {
            true => (format!("source.{name} AS {alias}"), name),
            false => (
                format!("source.{name} AS {alias}"),
                format!("{alias} AS {name}"),
            ),
        })
        .unzip();
    let table_parts = || options.table_name.split('.');
    let table = join_strings(
        table_parts().map(|part| renderer.quote_identifier(part)),
        ".",
    );
    // A step with the table's name would shadow it.
    let mut step_names = NameScope::new(table_parts());
    let (mut source, mut definitions) = (format!("{table} AS source"), vec![]);
    for step in steps {
        let select = render_select(&kept, &step.columns, &source);
        source = step_names.allocate_name(step.name);
        definitions.push(format!("-- {}\n{source} AS (\n{select}\n)", step.comment));
        kept.clone_from(&renderer.aliases.kept);
    }
    let outputs: Vec<String> = (plan.outputs.iter())
        .zip(program.state.get_prediction_columns())
        .map(|(value, name)| format!("{value} AS {}", renderer.quote_identifier(&name)))
        .collect();
    let header = format_header_lines(program.document).into_iter();
    format!(
        "{}WITH\n{}\n\n-- The decision and the class probabilities.\n{}\n",
        join_strings(header.map(|line| format!("-- {line}\n")), ""),
        definitions.join(",\n\n"),
        render_select(&kept_outputs, &outputs, &source)
    )
}
