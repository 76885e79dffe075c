//! Allocates distinct identifiers for generated code.

use std::collections::HashSet;

/// PostgreSQL truncates identifiers to 63 bytes, which leaves room for a numeric suffix.
const MAX_STEM_BYTES: usize = 56;

/// Names that differ only in letter case collide, as they do in SQLite, DuckDB and Spark.
pub struct NameScope {
    lowercase_names: HashSet<String>,
}

impl NameScope {
    pub fn new<'a>(reserved_names: impl IntoIterator<Item = &'a str>) -> NameScope {
        NameScope {
            lowercase_names: reserved_names.into_iter().map(str::to_lowercase).collect(),
        }
    }

    /// Returns `name`, truncated if it is long, and with a suffix such as "_2" if it is taken.
    pub fn allocate_name(&mut self, name: &str) -> String {
        let stem = &name[..name.floor_char_boundary(MAX_STEM_BYTES)];
        let suffixed = (2_u32..).map(|number| format!("{stem}_{number}"));
        std::iter::once(stem.to_string())
            .chain(suffixed)
            .find(|candidate| self.lowercase_names.insert(candidate.to_lowercase()))
            .expect("the suffixes are unbounded")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_distinct_under_case_folding_and_truncation() {
        let mut scope = NameScope::new(["true"]);
        let names = ["Age", "age", "age_2", "TRUE"].map(|name| scope.allocate_name(name));
        assert_eq!(names, ["Age", "age_2", "age_2_2", "TRUE_2"]);
        let [first, second] = ["a", "b"].map(|end| scope.allocate_name(&("é".repeat(40) + end)));
        assert!(first != second && second.len() <= 63);
    }
}
