//! Reads a column that an option names: case weights, or the order of a holdout.

use super::{
    conventions::{CellConventions, guess_numeric_type},
    numeric_parser::NumericParser,
};
use crate::{
    data::{ParseError, RawTable, notation::ParsedValue, read::raw_table::require_column},
    task::{FeatureKind, FeatureRole, FeatureSpec, FeatureType},
};

impl RawTable {
    /// Each row's number, or its date if `allows_dates` and most of the first cells are dates. NaN is
    /// missing. A value that `is_valid` rejects, or an unparsable cell, fails with `problem`.
    pub(in crate::data) fn parse_numeric_column(
        &self,
        (name, spec): (&str, &FeatureSpec),
        allows_dates: bool,
        is_valid: impl Fn(f64) -> bool,
        problem: &str,
    ) -> Result<Vec<f64>, ParseError> {
        let index = require_column(self.get_headers(), name)?;
        let sample: Vec<&str> = self
            .iter_cells(index)
            .filter(|cell| !cell.is_empty())
            .take(2_000)
            .collect();
        let kind = if allows_dates {
            guess_numeric_type(&sample)
        } else {
            FeatureType::Number
        };
        let feature = spec.to_feature(name, FeatureKind::Text, FeatureRole::Used);
        let source = (&self.batches[..], index, self.number_style);
        let parser = NumericParser::new(
            source,
            kind == FeatureType::Date,
            spec.written,
            &spec.missing,
        )
        .with_conventions(CellConventions::from_sample(&sample, &feature, kind));
        let parse_cell = |(row, cell): (u64, &str)| match parser.parse_cell(cell) {
            Ok(value) if is_valid(value) => Ok(value),
            Ok(_) | Err(ParsedValue::Invalid) => {
                Err(ParseError::from_cell(row, name, cell, problem))
            }
            Err(parsed) => Err(parser.build_error(row, name, cell, parsed)),
        };
        let cells = self
            .batches
            .iter()
            .flat_map(|batch| batch.iter_cells(index));
        cells.map(parse_cell).collect()
    }
}
