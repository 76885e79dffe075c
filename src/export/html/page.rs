//! The page skeleton, and the heading and findings that both HTML formats show.

use super::elements::{render_styled_text, render_text_element};
use crate::{
    export::{TreeDocument, markup::render_element},
    metrics::{Finding, list_findings},
    tree::{Approval, TreeState},
};

/// Blocks all resource loading, even if a name were to inject markup.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(super) const SOFTWARE: &str = concat!("Espalier ", env!("CARGO_PKG_VERSION"));

pub(super) fn list_document_findings(document: &TreeDocument, state: &TreeState) -> Vec<Finding> {
    let suspects = (document.evidence.as_ref()).map(|evidence| &evidence.leakage[..]);
    let working = document.metrics.working.as_ref();
    list_findings(state, working, suspects, !document.data.is_empty())
}

pub(super) fn render_findings(findings: &[Finding]) -> String {
    let items = findings.iter().map(|finding| match finding.is_warning() {
        true => render_styled_text("li", "warning", &finding.text),
        false => render_text_element("li", &finding.text),
    });
    render_element("ul", &[("class", "findings")], &items.collect::<String>())
}

/// A document with the title and the approval status above `content`.
pub(super) fn render_page(
    document: &TreeDocument,
    body_attributes: &[(&str, &str)],
    content: &[String],
) -> String {
    let title = format!("Deciding {}", document.task.goal);
    let approvers = Approval::format_list(&document.approvals, |approval| {
        format!("{} on {}", approval.by, approval.at.strftime("%F"))
    });
    let status = match document.draft {
        true => render_styled_text("p", "status draft", "DRAFT: not approved"),
        false => render_styled_text("p", "status approved", &format!("Approved by {approvers}")),
    };
    let body = render_text_element("h1", &title) + &status + &content.concat();
    // Identifies every printed page. An imported hash is recomputed, so it is hexadecimal.
    let footer = format!(
        "@page {{ @bottom-left {{ content: \"{}{SOFTWARE}, content hash {:.12}\"; }} }}\n",
        if document.draft { "DRAFT. " } else { "" },
        document.hash
    );
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta name=\"generator\" content=\"{SOFTWARE}\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{CONTENT_SECURITY_POLICY}\">\n{}<style>\n{}{footer}</style>\n</head>\n{}</html>\n",
        render_text_element("title", &title),
        include_str!("report.css"),
        render_element("body", body_attributes, &body)
    )
}
