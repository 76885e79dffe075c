//! Summary statistics of one column over the working rows.

use foldhash::{HashMap, HashSet};
use unicode_normalization::UnicodeNormalization;

use super::{conventions::MAX_CODE_CARDINALITY, numeric_parser::NumericParser};
use crate::data::{
    RawTable,
    normalize::{is_missing, normalize_text},
    notation::ParsedValue,
    read::loaded_table::ColumnMetadata,
};

#[derive(Clone, Copy)]
pub struct TrainingRows<'a> {
    pub raw_table: &'a RawTable,
    pub column_index: usize,
    pub held_out_mask: &'a [bool],
}

/// Statistics of a column parsed as numbers or dates.
pub struct NumericProfile<'a> {
    pub valid_count: usize,
    pub range: (f64, f64),
    pub all_integers: bool,
    /// Whether there are more than `MAX_CODE_CARDINALITY` distinct values.
    pub is_high_cardinality: bool,
    pub invalid_count: usize,
    pub distinct_invalid_count: usize,
    pub first_error: Option<(u64, &'a str, ParsedValue)>,
}

impl NumericProfile<'_> {
    /// `is_counted` is tested last, because it is unpredictable and the other conditions are rare.
    #[inline(always)]
    fn add_value(&mut self, value: f64, is_counted: bool) {
        self.valid_count += usize::from(is_counted);
        if (value < self.range.0 || value > self.range.1) && is_counted {
            self.range = (self.range.0.min(value), self.range.1.max(value));
        }
        if self.all_integers && value != (value as i64) as f64 && is_counted {
            self.all_integers = false;
        }
    }
}

/// Statistics of a column parsed as categories.
pub struct CategoryProfile {
    /// The most frequent spelling of each category, in alphabetical order. `None` if there are more
    /// than `max_categories`.
    pub categories: Option<Vec<String>>,
    pub cell_count: usize,
}

/// Whether `cell` is pairs of one letter, such as "Aa" or "AAbb", in which case tells alleles apart.
fn is_genotype(cell: &str) -> bool {
    let is_pair = |pair: &[u8]| matches!(pair, [a, b] if a.is_ascii_alphabetic() && a.eq_ignore_ascii_case(b));
    cell.as_bytes().chunks(2).all(is_pair)
}

impl<'a> TrainingRows<'a> {
    pub fn get_metadata(self) -> &'a ColumnMetadata {
        &self.raw_table.column_metadata[self.column_index]
    }

    pub fn iter_cells(self) -> impl Iterator<Item = (u64, &'a str)> {
        let all_cells = self
            .raw_table
            .batches
            .iter()
            .flat_map(move |batch| batch.iter_cells(self.column_index));
        all_cells
            .zip(self.held_out_mask)
            .filter(|(_, is_held_out)| !**is_held_out)
            .map(|(cell, _)| cell)
    }

    /// The first 2,000 non-missing cells.
    pub fn sample_cells(self) -> Vec<&'a str> {
        let non_missing = self
            .iter_cells()
            .map(|(_, cell)| cell)
            .filter(|cell| !is_missing(cell, &[]));
        non_missing.take(2_000).collect()
    }

    /// Stops early once invalid cells far outnumber valid ones.
    pub fn profile_numbers(self, parser: &NumericParser) -> NumericProfile<'a> {
        let (mut distinct_values, mut invalid_cells) = (vec![], HashSet::default());
        let mut profile = NumericProfile {
            valid_count: 0,
            range: (f64::INFINITY, f64::NEG_INFINITY),
            all_integers: true,
            is_high_cardinality: false,
            invalid_count: 0,
            distinct_invalid_count: 0,
            first_error: None,
        };
        let mut held_out_flags = self.held_out_mask;
        'batches: for batch in &self.raw_table.batches {
            let cells = &batch.columns[self.column_index];
            let batch_flags;
            (batch_flags, held_out_flags) = held_out_flags.split_at(cells.count_cells());
            if distinct_values.len() > MAX_CODE_CARDINALITY
                && let Some(values) = parser.get_complete_values(cells)
            {
                let rows = values.iter().zip(batch_flags);
                rows.for_each(|(&value, &is_held_out)| profile.add_value(value, !is_held_out));
                continue;
            }
            for (index, (result, &is_held_out)) in
                parser.parse_column(cells).zip(batch_flags).enumerate()
            {
                match result {
                    _ if is_held_out => {}
                    Ok(value) if value.is_nan() => {}
                    Ok(value) => {
                        profile.add_value(value, true);
                        if distinct_values.len() <= MAX_CODE_CARDINALITY
                            && !distinct_values.contains(&value)
                        {
                            distinct_values.push(value);
                        }
                    }
                    Err(parsed) => {
                        let cell = cells.get_cell(index);
                        profile
                            .first_error
                            .get_or_insert((batch.row_numbers[index], cell, parsed));
                        if parsed == ParsedValue::Invalid {
                            profile.invalid_count += 1;
                            invalid_cells.insert(cell);
                        } else {
                            profile.valid_count += 1;
                        }
                        if profile.invalid_count > 500 + 4 * profile.valid_count {
                            break 'batches;
                        }
                    }
                }
            }
        }
        NumericProfile {
            is_high_cardinality: distinct_values.len() > MAX_CODE_CARDINALITY,
            distinct_invalid_count: invalid_cells.len(),
            ..profile
        }
    }

    /// The first row with "NA", if `categories` are codes of two capitals that it could be one of.
    pub fn find_na_code(self, categories: &[String]) -> Option<u64> {
        let is_code =
            |name: &String| name.len() == 2 && name.bytes().all(|byte| byte.is_ascii_uppercase());
        if categories.is_empty() || !categories.iter().all(is_code) {
            return None;
        }
        self.iter_cells()
            .find(|(_, cell)| *cell == "NA")
            .map(|(row, _)| row)
    }

    pub fn profile_categories(
        self,
        missing_markers: &[String],
        max_categories: usize,
    ) -> CategoryProfile {
        let mut counts: HashMap<&str, usize> = HashMap::default();
        for (_, cell) in self.iter_cells() {
            *counts.entry(cell).or_default() += 1;
            // The factor of 8 allows for several spellings of each category.
            if counts.len() > 8 * max_categories {
                return CategoryProfile {
                    categories: None,
                    cell_count: counts.values().sum(),
                };
            }
        }
        counts.retain(|cell, _| !is_missing(cell, missing_markers));
        let is_case_sensitive = counts.keys().all(|cell| is_genotype(cell));
        let mut spellings: Vec<_> = counts
            .into_iter()
            .map(|(cell, count)| {
                (
                    if is_case_sensitive {
                        cell.into()
                    } else {
                        normalize_text(cell)
                    },
                    std::cmp::Reverse(count),
                    cell.len(),
                    cell,
                )
            })
            .collect();
        let count = spellings.iter().map(|spelling| spelling.1.0).sum();
        spellings.sort_unstable();
        spellings.dedup_by(|later, first| later.0 == first.0);
        let distinct = spellings.iter().map(|spelling| spelling.3.nfc().collect());
        CategoryProfile {
            categories: (spellings.len() <= max_categories).then(|| distinct.collect()),
            cell_count: count,
        }
    }
}
