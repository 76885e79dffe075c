//! Integration tests. They share one crate, because each test crate is linked separately.

mod approvals;
mod command_line;
mod command_sequences;
mod confirmations;
mod directions;
mod durability;
mod edit_jobs;
mod editing;
mod embedded;
mod end_to_end;
mod external_changes;
mod holdout;
mod http_backend;
mod labels;
mod mutations;
mod output_files;
mod predict_eval_export;
mod questions;
mod reopening;
mod rules;
mod screens;
mod server_outages;
mod stored_formats;
mod support;
mod untrusted_text;
mod vetoes;
