//! The sections for authorship, vetoes, comments, changes and signatures.

use super::elements::{
    format_timestamp, render_block, render_paragraph, render_section, render_styled_text,
    render_subsection, render_table,
};
use crate::{
    export::TreeDocument,
    tree::{Annotation, Approval, Condition, Explanation, NodeId, Side, TreeState},
};

const MIN_SIGNATURE_ROWS: usize = 2;

fn render_split_authors(state: &TreeState) -> String {
    let rows = state.iter_nodes().filter_map(|(id, node)| {
        let split = node.get_split()?;
        let quote = state.find_explanation(id).map(Explanation::format_quote);
        let lock_suffix = if node.locked { " (locked)" } else { "" };
        Some(vec![
            id.to_string(),
            state.format_known_values(id, &split.test, Side::Yes) + lock_suffix,
            split.by.to_string(),
            format!("{} {}", split.reason, quote.unwrap_or_default()),
        ])
    });
    let rows = rows.filter(|_| state.get_active_rule_set().is_none());
    render_table(&["Node", "Test", "Chosen by", "Why"], rows)
}

fn render_vetoes(document: &TreeDocument) -> String {
    let task = &document.task;
    let tree_vetoes =
        (document.vetoes.iter()).map(|veto| (veto.format_target(task), &veto.by, &veto.reason));
    let rule_vetoes = (document.rule_set.iter())
        .flat_map(|rule_set| &rule_set.vetoes)
        .map(|veto| {
            let rule = Condition::format_clauses(&veto.conditions, task).join(" and ");
            (rule, &veto.by, &veto.reason)
        });
    let rows = tree_vetoes.chain(rule_vetoes).map(|(target, by, reason)| {
        let reason = if reason.is_empty() {
            "none was given"
        } else {
            reason.as_str()
        };
        vec![target, by.clone(), reason.into()]
    });
    match render_table(&["Ruled out", "By", "Reason"], rows) {
        table if table.is_empty() => render_paragraph("Nothing was vetoed."),
        table => table,
    }
}

fn render_notes(state: &TreeState) -> String {
    let nodes = state.iter_nodes().filter(|(_, node)| !node.note.is_empty());
    let rows = nodes.map(|(id, node)| {
        let author = node.get_annotation_author(Annotation::Note);
        vec![
            id.to_string(),
            author.unwrap_or_default().into(),
            node.note.clone(),
        ]
    });
    render_table(&["Node", "By", "Note"], rows)
}

fn render_comments(document: &TreeDocument) -> String {
    let threads = document.comments.iter().enumerate().map(|(index, thread)| {
        let comments = (thread.comments.iter()).map(|comment| {
            vec![
                format_timestamp(comment.at),
                comment.by.clone(),
                comment.text.clone(),
            ]
        });
        let resolution = thread.resolution.iter().map(|resolution| {
            vec![
                format_timestamp(resolution.at),
                resolution.by.clone(),
                "Resolved.".into(),
            ]
        });
        let heading = render_styled_text("p", "heading", &thread.format_heading(index));
        let table = render_table(&["When", "Who", "Comment"], comments.chain(resolution));
        render_block("thread log", &(heading + &table))
    });
    threads.collect()
}

pub(super) fn render_audit_section(document: &TreeDocument, state: &TreeState) -> String {
    let history = document.history.iter().map(|change| {
        vec![
            format_timestamp(change.at),
            change.by.clone(),
            change.what.clone(),
        ]
    });
    let history = render_table(&["When", "Who", "What"], history);
    render_section(
        "Review",
        &[
            render_subsection("Who chose each test", &[render_split_authors(state)]),
            render_subsection("Vetoes", &[render_vetoes(document)]),
            render_subsection("Notes", &[render_notes(state)]),
            render_subsection("Comments", &[render_comments(document)]),
            match history.is_empty() {
                true => history,
                false => render_subsection("Changes", &[render_block("log", &history)]),
            },
        ],
    )
}

/// The latest approval by each approver, with the nodes that they approved, oldest first.
fn group_approvals(document: &TreeDocument) -> Vec<(&Approval, Vec<NodeId>)> {
    let mut groups: Vec<(&Approval, Vec<NodeId>)> = vec![];
    for node in &document.nodes {
        for approval in node.list_approvals() {
            match groups
                .iter_mut()
                .find(|(latest, _)| latest.by == approval.by)
            {
                Some((latest, ids)) => {
                    *latest = std::cmp::max_by_key(*latest, approval, |approval| approval.at);
                    ids.push(node.id);
                }
                None => groups.push((approval, vec![node.id])),
            }
        }
    }
    groups.sort_by_key(|(approval, _)| approval.at);
    groups
}

pub(super) fn render_signatures(document: &TreeDocument) -> String {
    let rows = group_approvals(document)
        .into_iter()
        .map(|(approval, ids)| {
            let scope = match ids.len() == document.nodes.len() {
                true => "the whole model".into(),
                false => {
                    let ids: Vec<String> = ids.iter().map(NodeId::to_string).collect();
                    format!("nodes {}", ids.join(", "))
                }
            };
            let time = format_timestamp(approval.at);
            vec![approval.by.clone(), scope, time, String::new()]
        });
    let mut rows: Vec<_> = rows.collect();
    rows.resize(rows.len().max(MIN_SIGNATURE_ROWS), vec![String::new(); 4]);
    let parts = [
        render_paragraph(&format!(
            "Signing covers the version with the content hash {}.",
            document.hash
        )),
        render_table(&["Name", "Approved", "When", "Signature"], rows),
    ];
    render_block("signatures", &render_section("Signatures", &parts))
}
