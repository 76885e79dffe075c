//! The one-page version: what a person needs to apply the model by hand.

use super::{
    elements::{render_block, render_caption, render_paragraph},
    metrics_section::describe_performance,
    page::{SOFTWARE, list_document_findings, render_findings, render_page},
    predictor_sections::{
        describe_rule_sum, render_checklists, render_formulas, render_rule_table,
    },
    tree_diagram::{DIAGRAM_LEGEND, TreeLayout, render_tree_diagram},
};
use crate::{export::TreeDocument, metrics::FindingKind, tree::TreeState};

/// The height of the printable area of Letter and the width of that of A4, in points.
const PAGE_SIZE: (f64, f64) = (500.0, 700.0);
/// Largest first. At the last, the content may take a second page.
const FONT_SIZES: [f64; 8] = [11.0, 10.5, 10.0, 9.5, 9.0, 8.5, 8.0, 7.5];

/// An upper estimate of the printed height of `markup`, in points. It follows `report.css`.
fn estimate_height(markup: &str, font_size: f64) -> f64 {
    let estimate_element = |element: &str| {
        let (tag, text) = element.split_once('>').unwrap_or_default();
        // The share of the page's width that the text has, and the padding around it in lines.
        let (width_share, padding) = match tag.split(' ').next() {
            Some("span") if tag.contains("branch") => (0.6, 0.45),
            Some("td") if !tag.contains("short") => return count_lines(text, 0.7, font_size) - 1.0,
            Some("tr") => return 1.5,
            Some("p" | "li") => (0.95, 0.45),
            Some("h3") => (1.0, 1.0),
            _ => return 0.0,
        };
        count_lines(text, width_share, font_size) + padding
    };
    let line_count: f64 = (markup.replace("<wbr>", "").split('<'))
        .map(estimate_element)
        .sum();
    // The title and the status take about six lines.
    (line_count + 6.0) * 1.3 * font_size
}

fn count_lines(text: &str, width_share: f64, font_size: f64) -> f64 {
    let chars_per_line = width_share * PAGE_SIZE.0 / (0.55 * font_size);
    (text.chars().count() as f64 / chars_per_line).ceil()
}

/// The notes on the nodes, and the descriptions of the columns read, which give their units.
fn render_annotations(state: &TreeState) -> String {
    let notes = (state.iter_nodes())
        .filter(|(_, node)| !node.note.is_empty())
        .map(|(id, node)| render_paragraph(&format!("Note on line {id}: {}", node.note)));
    let columns = (state.get_task()).list_input_columns(&state.collect_required_features());
    let descriptions: Vec<String> = (columns.iter())
        .filter(|feature| !feature.description.is_empty())
        .map(|feature| format!("{}: {}", feature.name, feature.description))
        .collect();
    let glossary = (!descriptions.is_empty()).then(|| render_caption(&descriptions.join("; ")));
    notes.chain(glossary).collect()
}

pub fn render_one_page(document: &TreeDocument, state: &TreeState) -> String {
    let task = &document.task;
    let policy = document.policy.format_description(task);
    let predictor = match state.get_active_rule_set() {
        Some(rule_set) => [
            render_paragraph(&describe_rule_sum(state, rule_set)),
            render_rule_table(state, rule_set, false),
            render_paragraph(&format!("Then decide by {policy}.")),
        ]
        .concat(),
        None => [
            render_checklists(state),
            render_paragraph(&format!(
                "At each level, follow the line that is true of the {}, until you reach a decision.",
                task.case
            )),
            render_tree_diagram(state, TreeLayout::Outline),
            render_caption(&format!("{DIAGRAM_LEGEND} Leaves decide by {policy}.")),
        ]
        .concat(),
    };
    let mut findings = list_document_findings(document, state);
    findings.retain(|finding| finding.kind != FindingKind::LeakageUnchecked);
    let content = [
        render_formulas(state),
        predictor,
        render_annotations(state),
        render_block(
            "limits",
            &(render_paragraph(&describe_performance(document)) + &render_findings(&findings)),
        ),
        render_caption(&format!(
            "{SOFTWARE}. The full report has the same content hash, {}.",
            document.hash
        )),
    ]
    .concat();
    let [larger_sizes @ .., smallest_size] = FONT_SIZES;
    let font_size = (larger_sizes.into_iter())
        .find(|&size| estimate_height(&content, size) <= PAGE_SIZE.1)
        .unwrap_or(smallest_size);
    let style = format!("font-size:{font_size}pt");
    render_page(
        document,
        &[("class", "one-page"), ("style", &style)],
        &[content],
    )
}
