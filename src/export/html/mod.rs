//! Self-contained, printable HTML: the full report and the one-page version.

mod audit_sections;
mod cohort_section;
mod elements;
mod form;
mod methods_section;
mod metrics_plots;
mod metrics_section;
mod one_page;
mod page;
mod plots;
mod predictor_sections;
mod report;
mod tree_diagram;

pub use one_page::render_one_page;
pub use report::render_report;
