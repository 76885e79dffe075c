//! Converts string cells to a feature's typed column.

use super::{
    ambiguity::{MAX_EXAMINED_CELLS, check_value_scales},
    boolean::{get_category_aliases, is_indicator, parse_boolean},
    conventions::CellConventions,
    numeric_parser::NumericParser,
};
use crate::{
    data::{
        Column, ParseError,
        annotated::YEAR_1000_DAYS,
        normalize::{CategoryLookup, find_column, is_missing},
        read::{record_batch::RecordBatch, table_reader::NumberStyle},
    },
    task::{Feature, FeatureKind, Notation, NumberUnit, Task, suggest_similar_name},
};

enum CellParser<'a> {
    Number(NumericParser<'a>),
    /// The lookup holds the categories and then their aliases; the vector has the code of each.
    Category(CategoryLookup, Vec<u32>),
    Text,
}

impl<'a> CellParser<'a> {
    fn new(feature: &'a Feature, source: (&[RecordBatch], usize, NumberStyle)) -> CellParser<'a> {
        match &feature.kind {
            FeatureKind::Number { unit, range } => {
                let is_date = *unit == NumberUnit::Date;
                let parser = NumericParser::new(source, is_date, feature.written, &feature.missing);
                // A saved tree whose years were read without their century has thresholds to match.
                if is_date && range.1 < YEAR_1000_DAYS {
                    return CellParser::Number(parser);
                }
                let conventions =
                    CellConventions::from_feature(feature, source.2 == NumberStyle::Native);
                CellParser::Number(parser.with_conventions(conventions))
            }
            FeatureKind::Category { categories, .. } => {
                let iter_categories = || categories.iter().map(String::as_str).zip(0_u32..);
                let aliases = iter_categories().flat_map(|(name, code)| {
                    let aliases = get_category_aliases(feature, name).into_iter();
                    aliases.map(move |alias| -> (&str, u32) { (alias, code) })
                });
                let (spellings, codes): (Vec<_>, _) = iter_categories().chain(aliases).unzip();
                CellParser::Category(CategoryLookup::new(spellings), codes)
            }
            FeatureKind::Text => CellParser::Text,
        }
    }
}

/// Converts one feature's cells from a file's record batches.
pub struct ColumnConverter<'a> {
    pub feature: &'a Feature,
    /// See [`Task::is_feature_required`]. Otherwise an absent column or an invalid cell is no error.
    pub is_required: bool,
    /// The column index and its parser, or `None` if the file has no such column.
    source: Option<(usize, CellParser<'a>)>,
}

impl<'a> ColumnConverter<'a> {
    /// Builds one converter for each feature. Fails if a used feature has no column.
    pub fn build_all(
        task: &'a Task,
        names: &[String],
        batches: &[RecordBatch],
        style: NumberStyle,
    ) -> Result<Vec<ColumnConverter<'a>>, ParseError> {
        let build_converter = |feature: &'a Feature| {
            // A loose name match must not take a column whose name is exactly another feature's.
            let is_available = |&index: &usize| {
                names[index] == feature.name || task.get_feature_index(&names[index]).is_none()
            };
            let column_index = find_column(names, &feature.name)
                .filter(|index| feature.formula.is_none() && is_available(index));
            let source = column_index
                .map(|index| (index, CellParser::new(feature, (batches, index, style))));
            ColumnConverter {
                feature,
                is_required: task.is_feature_required(feature),
                source,
            }
        };
        let converters: Vec<ColumnConverter> = task.features.iter().map(build_converter).collect();
        let unmatched = converters
            .iter()
            .filter(|c| c.source.is_none() && c.is_required && c.feature.formula.is_none());
        match &unmatched
            .map(|c| c.feature.name.as_str())
            .collect::<Vec<_>>()[..]
        {
            [] => Ok(converters),
            [name] => {
                let unused_names = names
                    .iter()
                    .filter(|name| task.get_feature_index(name).is_none());
                let hint = suggest_similar_name(name, unused_names.map(String::as_str))
                    .unwrap_or("add it, or rename the matching column".into());
                Err(ParseError::ColumnNotFound {
                    name: name.to_string(),
                    hint,
                })
            }
            names => Err(ParseError::MissingColumns(format!("{names:?}"))),
        }
    }

    /// "day" or "month", whichever is assumed to come first, if the file's dates do not determine
    /// the order.
    pub fn get_assumed_date_order(&self) -> Option<&'static str> {
        match &self.source {
            Some((_, CellParser::Number(parser)))
                if parser.is_order_assumed && self.is_required =>
            {
                parser.notation.map(|order| {
                    if order == Notation::DayFirst {
                        "day"
                    } else {
                        "month"
                    }
                })
            }
            _ => None,
        }
    }

    /// Fails if the first cells of a required numeric column could be on either of two scales.
    pub fn check_scales(&self, batch: &RecordBatch) -> Result<(), ParseError> {
        match self.get_column_index() {
            Some(index) if self.is_required && self.feature.is_plain_number() => {
                let cells: Vec<_> = batch.iter_cells(index).take(MAX_EXAMINED_CELLS).collect();
                check_value_scales(&cells, self.feature)
            }
            _ => Ok(()),
        }
    }

    /// Fails on a labelled code, such as 999 for "refused", beyond the range of a required number.
    pub fn check_labelled_codes(&self, batch: &RecordBatch) -> Result<(), ParseError> {
        let Some(index) = self.get_column_index().filter(|_| self.is_required) else {
            return Ok(());
        };
        let FeatureKind::Number { range, .. } = self.feature.kind else {
            return Ok(());
        };
        let cells = &batch.columns[index];
        let sentinel = cells.iter_labelled_codes().find(|(_, code)| {
            !(range.0 - 1.0..=range.1 + 1.0).contains(code)
                && !is_missing(&code.to_string(), &self.feature.missing)
        });
        let Some((row, code)) = sentinel else {
            return Ok(());
        };
        let problem = format!(
            "labels {code}, which is beyond the tree's range; declare it missing in the file, or \
             pass --allow-unfamiliar to read it as a number"
        );
        Err(ParseError::from_cell(
            batch.row_numbers[row],
            &self.feature.name,
            cells.get_cell(row),
            problem,
        ))
    }

    pub fn get_column_index(&self) -> Option<usize> {
        self.source.as_ref().map(|(index, _)| *index)
    }

    pub fn create_column(&self, capacity: usize) -> Column {
        match self.feature.kind {
            FeatureKind::Number { .. } => Column::Number(Vec::with_capacity(capacity)),
            FeatureKind::Category { .. } => Column::Category(Vec::with_capacity(capacity)),
            FeatureKind::Text => Column::Text(Vec::with_capacity(capacity)),
        }
    }

    /// Appends the rows of `batch` to a `column` from [`ColumnConverter::create_column`].
    pub fn append_batch(&self, column: &mut Column, batch: &RecordBatch) -> Result<(), ParseError> {
        let Feature { name, missing, .. } = self.feature;
        let row_count = batch.row_numbers.len();
        match (column, &self.source) {
            (Column::Number(values), Some((column_index, CellParser::Number(parser)))) => {
                let cells = &batch.columns[*column_index];
                if let Some(complete_values) = parser.get_complete_values(cells) {
                    values.extend_from_slice(complete_values);
                    return Ok(());
                }
                for (index, result) in parser.parse_column(cells).enumerate() {
                    values.push(match result {
                        Ok(value) => value,
                        Err(_)
                            if is_indicator(self.feature)
                                && let Some(value) = parse_boolean(cells.get_cell(index)) =>
                        {
                            f64::from(value)
                        }
                        Err(_) if !self.is_required => f64::NAN,
                        Err(parsed) => {
                            let (row, cell) = (batch.row_numbers[index], cells.get_cell(index));
                            return Err(parser.build_error(row, name, cell, parsed));
                        }
                    });
                }
            }
            (
                Column::Category(codes),
                Some((column_index, CellParser::Category(lookup, spelling_codes))),
            ) => {
                let fallback_code = |cell| {
                    if is_missing(cell, missing) {
                        Column::MISSING
                    } else {
                        Column::UNSEEN
                    }
                };
                let cells = &batch.columns[*column_index];
                codes.extend((0..row_count).map(|row| {
                    cells.find_category(row, lookup).map_or_else(
                        || fallback_code(cells.get_cell(row)),
                        |index| spelling_codes[index as usize],
                    )
                }));
            }
            (Column::Text(texts), Some((column_index, _))) => {
                let blank_if_missing = |cell| if is_missing(cell, missing) { "" } else { cell };
                texts.extend(
                    batch.columns[*column_index]
                        .iter()
                        .map(|cell| blank_if_missing(cell).to_owned()),
                );
            }
            (Column::Number(values), _) => values.resize(values.len() + row_count, f64::NAN),
            (Column::Category(codes), _) => codes.resize(codes.len() + row_count, Column::MISSING),
            (Column::Text(texts), _) => texts.resize(texts.len() + row_count, String::new()),
        }
        Ok(())
    }
}
