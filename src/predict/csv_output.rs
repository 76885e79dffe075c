//! Streaming CSV predictions, one input chunk at a time.

use std::path::Path;

use super::{PredictError, Predictor};
use crate::{
    data::{ReadOptions, RowIndex, TableChunk, TableStream},
    tree::{NodeId, Predicate, Predictions, RoutingContext},
    util::text::escape_spreadsheet_formula,
};

fn append_csv_cell(line: &mut Vec<u8>, cell: &str) {
    let cell = escape_spreadsheet_formula(cell);
    match cell.contains([',', '"', '\n', '\r', ';', '\t']) {
        true => line.extend(format!("\"{}\"", cell.replace('"', "\"\"")).bytes()),
        false => line.extend(cell.bytes()),
    }
}

/// Spreadsheets also split on semicolons and tabs, so cells that contain them are quoted.
fn format_csv_line(cells: impl IntoIterator<Item = String>) -> Vec<u8> {
    let mut line = vec![];
    for cell in cells {
        append_csv_cell(&mut line, &cell);
        line.push(b',');
    }
    line.pop();
    line.push(b'\n');
    line
}

impl Predictor {
    /// Each question on a row's path, with its answer.
    fn format_answer_trace(&self, routing_context: RoutingContext, row: RowIndex) -> String {
        let (mut node, mut parts) = (NodeId::ROOT, vec![]);
        while let Some(test) = self.state[node].get_test() {
            let answer = routing_context.compile_test(test).evaluate_row(row);
            if let Predicate::Question { question, .. } = &test.predicate {
                let answer_text = answer.map_or("not known", |side| ["no", "yes"][side as usize]);
                parts.push(format!("{question} {answer_text}"));
            }
            node = node.get_child(answer.unwrap_or(test.missing));
        }
        parts.join(" | ")
    }

    fn predict_chunk(&self, chunk: &TableChunk) -> Result<Vec<u8>, PredictError> {
        let rows: Vec<RowIndex> = (0..chunk.table.row_count as RowIndex).collect();
        let (
            Predictions {
                distinct,
                index_by_row: prediction_indices,
            },
            answers,
        ) = self.predict_rows(&chunk.table, &rows)?;
        let answer_context = self.has_question_tests().then(|| RoutingContext {
            task: self.state.get_task(),
            table: &chunk.table,
            answers: &answers,
        });
        let line_suffixes = distinct.into_iter().map(|prediction| {
            let label = self.state.get_task().classes[prediction.decision]
                .label
                .clone();
            let probs = prediction.probs.iter().map(f64::to_string);
            format_csv_line([label].into_iter().chain(probs).chain([prediction.leaf]))
        });
        let line_suffixes: Vec<Vec<u8>> = line_suffixes.collect();
        let mut kept_columns: Vec<_> = chunk
            .passthrough_columns
            .iter()
            .map(|cells| cells.iter())
            .collect();
        let mut lines = Vec::with_capacity(rows.len() * line_suffixes.first().map_or(0, Vec::len));
        for (row, prediction_index) in (0..).zip(prediction_indices) {
            for cell in kept_columns.iter_mut().filter_map(Iterator::next) {
                append_csv_cell(&mut lines, cell);
                lines.push(b',');
            }
            lines.extend(&line_suffixes[prediction_index as usize]);
            if let Some(routing_context) = answer_context {
                lines.pop();
                lines.push(b',');
                lines.extend(format_csv_line([
                    self.format_answer_trace(routing_context, row)
                ]));
            }
        }
        Ok(lines)
    }

    /// Writes one CSV line per input row to `write`, and returns warnings about the input.
    pub fn write_predictions<E: From<PredictError> + From<crate::data::DataError>>(
        &self,
        (data_path, read_options): (&Path, ReadOptions),
        kept_columns: &[String],
        allows_unfamiliar: bool,
        mut write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Vec<String>, E> {
        let task = self.build_input_task();
        let mut stream = TableStream::open(data_path, read_options, &task, kept_columns)?;
        stream.allows_unfamiliar = allows_unfamiliar;
        // The header is written with the first chunk, so that an error in that chunk produces no
        // output.
        let mut header = format_csv_line(
            kept_columns
                .iter()
                .cloned()
                .chain(self.state.get_prediction_columns())
                .chain(self.has_question_tests().then(|| "answers".into())),
        );
        let mut write = |lines: Result<Vec<u8>, PredictError>| {
            let lines = lines?;
            write(&std::mem::take(&mut header))?;
            write(&lines)
        };
        match self.model.is_some() {
            // LLM inference uses every core, so chunks are predicted sequentially.
            true => stream.for_each_chunk(|chunk| chunk, |chunk| write(self.predict_chunk(&chunk))),
            false => stream.for_each_chunk(|chunk| self.predict_chunk(&chunk), write),
        }
    }
}
