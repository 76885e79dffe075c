//! Exports a Python module with one public function and no dependencies.

use std::ops::Deref;

use super::{
    control_characters::escape_controls,
    name_scope::NameScope,
    program::{
        InputCheck, ScoringProgram, convert_to_fixed_point, format_header_lines, get_categories,
    },
};
use crate::{
    data::{
        BOOLEAN_SPELLINGS, MISSING_MARKERS, NUMERIC_MISSING_MARKERS, get_category_aliases,
        is_indicator,
    },
    task::{FeatureKind, Formula, NumberUnit, Operator, Term},
    tree::{Condition, FIXED_POINT_SCALE, NodeId, RuleSet, SplitTest},
    util::text::replace_controls,
};

const INPUT_PARSERS_SOURCE: &str = include_str!("readers.py");

/// JSON strings, numbers and arrays are also valid Python literals.
fn format_literal(value: impl serde::Serialize) -> String {
    escape_controls(&serde_json::to_string(&value).expect("strings and numbers have a JSON form"))
}

/// Python's keywords, and the names that the body of `predict` uses.
const RESERVED_NAMES: &str = "and as assert async await break class continue def del elif else \
    except finally for from global if import in is lambda nonlocal not or pass raise return try \
    while with yield any case dict int label list matched_rules math max min phrase scores str \
    sum weighted_scores zip";

/// A scoring program with the name of each input's and each checklist total's local variable.
struct PythonProgram<'a> {
    program: &'a ScoringProgram<'a>,
    input_names: Vec<String>,
    total_names: Vec<String>,
}

impl<'a> Deref for PythonProgram<'a> {
    type Target = ScoringProgram<'a>;

    fn deref(&self) -> &ScoringProgram<'a> {
        self.program
    }
}

/// `name` in ASCII snake case, starting with a letter.
fn convert_to_identifier(name: &str) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric());
    let mut words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    if (words.first()).is_none_or(|word| word.starts_with(char::is_numeric)) {
        words.insert(0, "column");
    }
    words.join("_").to_ascii_lowercase()
}

impl<'a> PythonProgram<'a> {
    fn new(program: &'a ScoringProgram<'a>) -> PythonProgram<'a> {
        let mut scope = NameScope::new(RESERVED_NAMES.split_whitespace());
        let mut allocate_name = |name: &str| scope.allocate_name(&convert_to_identifier(name));
        PythonProgram {
            program,
            input_names: (program.inputs.iter())
                .map(|feature| allocate_name(&feature.name))
                .collect(),
            total_names: (program.checklists.iter())
                .map(|checklist| allocate_name(checklist.name))
                .collect(),
        }
    }
}

pub fn render_python(program: &ScoringProgram) -> String {
    let program = &PythonProgram::new(program);
    let mut lines: Vec<String> = format_header_lines(program.document)
        .iter()
        .map(|line| format!("# {line}"))
        .collect();
    // The file's three empty lists take the words for missing values and for booleans.
    let word_lists = [
        format_literal(MISSING_MARKERS),
        format_literal(NUMERIC_MISSING_MARKERS),
        format_literal(BOOLEAN_SPELLINGS),
    ];
    let parsers_source = word_lists
        .iter()
        .fold(INPUT_PARSERS_SOURCE.to_string(), |source, list| {
            source.replacen("= []", &format!("= {list}"), 1)
        });
    lines.push(parsers_source + "\n");
    let columns = program.state.get_prediction_columns();
    let columns: Vec<_> = columns.iter().map(|name| replace_controls(name)).collect();
    lines.push(format!("_COLUMNS = {}\n\n", format_literal(columns)));
    lines.push("def predict(case: Case) -> dict[str, object]:".into());
    lines.push(
        "    \"\"\"Scores one case, given by column name. None or \"\" is a missing value.\"\"\""
            .into(),
    );
    for (variable, feature) in program.input_names.iter().zip(program.iter_columns()) {
        let (parser_name, parser_argument) = match feature.kind {
            FeatureKind::Number {
                unit: NumberUnit::Date,
                ..
            } => ("_parse_date", &feature.missing[..]),
            FeatureKind::Number {
                unit: NumberUnit::Time,
                ..
            } => ("_parse_time", &feature.missing[..]),
            FeatureKind::Number { .. } if is_indicator(feature) => {
                ("_parse_indicator", &feature.missing[..])
            }
            FeatureKind::Number { .. } => ("_parse_number", &feature.missing[..]),
            FeatureKind::Category { .. } => ("_parse_category", get_categories(feature)),
            FeatureKind::Text => ("_parse_text", &feature.missing[..]),
        };
        let aliases: serde_json::Map<_, _> = get_categories(feature)
            .iter()
            .flat_map(|category| {
                let aliases = get_category_aliases(feature, category).into_iter();
                aliases.map(|alias| (alias.into(), category.as_str().into()))
            })
            .collect();
        let aliases = match aliases.is_empty() {
            true => String::new(),
            false => format!(", {}", format_literal(aliases)),
        };
        lines.push(format!(
            "    {variable} = {parser_name}(case[{}], {}{aliases})",
            format_literal(&feature.name),
            format_literal(parser_argument)
        ));
    }
    for (variable, feature) in program.input_names.iter().zip(&program.inputs) {
        if let Some(formula) = &feature.formula {
            lines.push(format!(
                "    {variable} = _discard_nonfinite({})",
                render_formula(program, formula)
            ));
        }
    }
    for (total, checklist) in program.total_names.iter().zip(&program.checklists) {
        lines.push(format!("    {total} = 0"));
        for item in checklist.items {
            lines.push(format!(
                "    if {}:",
                render_condition(program, &item.condition)
            ));
            lines.push(format!("        {total} += {}", item.points));
        }
    }
    match program.state.get_active_rule_set() {
        Some(rule_set) => render_rule_set(program, rule_set, &mut lines),
        None => render_subtree(
            program,
            &program.state.compute_decisions(),
            NodeId::ROOT,
            &mut lines,
        ),
    }
    lines.join("\n") + "\n"
}

fn render_condition(program: &PythonProgram, condition: &Condition) -> String {
    let negation = if condition.accepts_missing() {
        "not "
    } else {
        ""
    };
    format!("{negation}({})", render_check(program, &condition.test))
}

/// A missing value is NaN within the expression.
fn render_formula(program: &PythonProgram, formula: &Formula) -> String {
    formula.fold_terms(|term| match term {
        Term::Number(value) => format_literal(value),
        Term::Column(name) => format!(
            "_convert_to_operand({})",
            program.input_names[program.get_input_index(name)]
        ),
        Term::Binary(Operator::Divide, left, right) => format!("({left} / ({right} or math.nan))"),
        Term::Binary(operator, left, right) => {
            format!("({left} {} {right})", operator.get_symbol())
        }
    })
}

fn render_check(program: &PythonProgram, test: &SplitTest) -> String {
    if let Some((index, at_least)) = program.lower_points_test(test) {
        return format!("{} >= {at_least}", program.total_names[index]);
    }
    let (input_index, check) = program.lower_test(test);
    let variable = &program.input_names[input_index];
    let format_threshold = |value| match test.get_unit(program.task) {
        unit if unit.is_temporal() => format_literal(unit.format_value(value)),
        _ => format_literal(value),
    };
    let condition = match check {
        InputCheck::GreaterThan(value) => format!("{variable} > {}", format_threshold(value)),
        InputCheck::LessOrEqual(value) => format!("{variable} <= {}", format_threshold(value)),
        InputCheck::InSet(categories) => {
            format!("{variable} in {}", format_literal(categories))
        }
        InputCheck::IsRecorded => return render_recorded_check(program, input_index),
        InputCheck::Mentions { phrases, expected } => {
            format!(
                "{}any(phrase in {variable} for phrase in {})",
                if expected { "" } else { "not " },
                format_literal(phrases)
            )
        }
    };
    format!("{variable} is not None and {condition}")
}

/// The parsed input is `None` for an unseen category too, so the cell is read again.
fn render_recorded_check(program: &PythonProgram, input_index: usize) -> String {
    let (feature, variable) = (
        program.inputs[input_index],
        &program.input_names[input_index],
    );
    match feature.kind {
        FeatureKind::Category { .. } => format!(
            "{variable} is not None or _parse_cell(case[{}], {}) is not None",
            format_literal(&feature.name),
            format_literal(&feature.missing)
        ),
        _ => format!("{variable} is not None"),
    }
}

fn render_subtree(
    program: &PythonProgram,
    decisions: &std::collections::BTreeMap<NodeId, usize>,
    node: NodeId,
    lines: &mut Vec<String>,
) {
    let enclosing_checks = node
        .iter_from_root()
        .filter_map(|id| program.state.get_parent_condition(id))
        .filter(|c| !c.accepts_missing());
    let indent = "    ".repeat(1 + enclosing_checks.count());
    match program.state[node].get_test() {
        Some(test) => {
            lines.push(format!("{indent}if {}:", render_check(program, test)));
            render_subtree(
                program,
                decisions,
                node.get_child(test.missing.opposite()),
                lines,
            );
            render_subtree(program, decisions, node.get_child(test.missing), lines);
        }
        None => {
            let label = format_literal(replace_controls(
                &program.task.classes[decisions[&node]].label,
            ));
            let probs: Vec<String> = program
                .state
                .compute_probs(node)
                .into_iter()
                .map(format_literal)
                .collect();
            let trailing_comment = if program.state[node].estimate.count_labels() == 0 {
                "  # unchecked"
            } else {
                ""
            };
            lines.push(format!(
                "{indent}return dict(zip(_COLUMNS, [{label}, {}, {node}])){trailing_comment}",
                probs.join(", ")
            ));
        }
    }
}

fn render_rule_set(program: &PythonProgram, rule_set: &RuleSet, lines: &mut Vec<String>) {
    let format_points = |values: &[f64]| format_literal(convert_to_fixed_point(values));
    lines.push("    matched_rules: dict[str, list[int]] = {}".into());
    for (number, rule) in (1..).zip(&rule_set.rules) {
        let conditions = rule
            .conditions
            .iter()
            .map(|condition| render_condition(program, condition));
        lines.push(format!(
            "    if {}:",
            conditions.collect::<Vec<_>>().join(" and ")
        ));
        lines.push(format!(
            "        matched_rules[\"r{number}\"] = {}",
            format_points(&rule.effect)
        ));
    }
    let labels: Vec<_> = program
        .task
        .classes
        .iter()
        .map(|class| replace_controls(&class.label))
        .collect();
    lines.extend([
        format!("    scores = [min(max(sum(parts), 0), {FIXED_POINT_SCALE}) for parts in zip({}, *matched_rules.values())]", format_points(&rule_set.base)),
        format!("    weighted_scores = [score * cost for score, cost in zip(scores, {})]", format_literal(rule_set.compute_costs(program.state.get_policy()))),
        format!("    label = {}[weighted_scores.index(max(weighted_scores))]", format_literal(labels)),
        "    return dict(zip(_COLUMNS, [label, *(score / sum(scores) for score in scores), \" \".join(matched_rules)]))".into(),
    ]);
}
