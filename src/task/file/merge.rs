//! Adds keys to the text of a task file, and preserves its values, layout and comments.

use toml_edit::{DocumentMut, Item, RawString, Table, TableLike, Value};

use super::TaskFile;
use crate::{task::TaskFileError, util::text::sanitize_text};

impl TaskFile {
    /// Returns `text` with the keys of this file that it lacks or leaves empty. Each addition is
    /// marked with `comment`.
    pub fn merge_into_text(&self, text: &str, comment: &str) -> Result<String, TaskFileError> {
        let mut document = parse_document(text)?;
        let mut merger = TableMerger {
            comment: sanitize_text(comment),
            trailing_text: get_raw_text(Some(document.trailing())).into(),
            // Each existing section takes at least one byte, so new sections follow all of them.
            next_position: text.len() as isize,
        };
        let source = parse_document(&self.to_toml())?;
        merger.merge_table(document.as_table_mut(), source.as_table());
        document.set_trailing(merger.trailing_text);
        Ok(document.to_string())
    }
}

/// Returns `text` with the top-level `key` set to `value`.
pub fn set_top_level_key(text: &str, key: &str, value: &str) -> Result<String, TaskFileError> {
    let mut document = parse_document(text)?;
    replace_value(&mut document[key], value.into());
    Ok(document.to_string())
}

fn parse_document(text: &str) -> Result<DocumentMut, TaskFileError> {
    text.parse()
        .map_err(|error: toml_edit::TomlError| TaskFileError::new(&[], error.message()))
}

fn get_raw_text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}

fn is_blank(item: &Item) -> bool {
    item.is_none()
        || item.as_str().is_some_and(|text| text.trim().is_empty())
        || item.as_array().is_some_and(|array| array.is_empty())
}

/// Preserves the whitespace and the comment around the previous value.
fn replace_value(item: &mut Item, mut value: Value) {
    *value.decor_mut() = (item.as_value()).map_or_default(|previous| previous.decor().clone());
    *item = Item::Value(value);
}

/// Copies the keys that `target` lacks from `source`, at any depth. Returns their dotted paths.
fn merge_inline_table(target: &mut dyn TableLike, source: &dyn TableLike) -> Vec<String> {
    let mut added_paths = Vec::new();
    for (key, source_item) in source.iter() {
        if let Some(child) = target.get_mut(key).and_then(Item::as_table_like_mut)
            && let Some(source_child) = source_item.as_table_like()
        {
            let paths = merge_inline_table(child, source_child);
            added_paths.extend(paths.iter().map(|path| format!("{key}.{path}")));
        } else if target.get(key).is_none_or(is_blank)
            && !is_blank(source_item)
            && let Ok(value) = source_item.clone().into_value()
        {
            target.insert(key, Item::Value(value));
            added_paths.push(key.into());
        }
    }
    added_paths
}

fn append_comment(item: &mut Item, comment: &str) {
    if let Some(decor) = item.as_value_mut().map(Value::decor_mut) {
        let suffix = format!("{}  # {comment}", get_raw_text(decor.suffix()));
        decor.set_suffix(suffix);
    }
}

struct TableMerger {
    comment: String,
    /// The comments at the end of the file, which stay above the first new section.
    trailing_text: String,
    next_position: isize,
}

impl TableMerger {
    fn merge_table(&mut self, target: &mut Table, source: &Table) {
        for (key, source_item) in source.iter().filter(|(_, item)| !is_blank(item)) {
            match (&mut target[key], source_item) {
                (Item::Table(child), Item::Table(source_child)) => {
                    self.merge_table(child, source_child)
                }
                (item @ Item::None, Item::Table(source_child)) => {
                    *item = Item::Table(self.create_section(source_child))
                }
                (item, Item::Table(source_child)) => {
                    // An inline table holds no comments, so one comment after it lists the keys.
                    let paths = (item.as_table_like_mut())
                        .map_or_default(|child| merge_inline_table(child, source_child));
                    if !paths.is_empty() {
                        let paths = sanitize_text(&paths.join(", "));
                        append_comment(item, &format!("{paths}: {}", self.comment));
                    }
                }
                (item, Item::Value(value)) if is_blank(item) => {
                    replace_value(item, value.clone());
                    append_comment(item, &self.comment);
                }
                _ => {}
            }
        }
    }

    fn create_section(&mut self, source: &Table) -> Table {
        if source.is_implicit() {
            let mut parent = Table::new();
            parent.set_implicit(true);
            self.merge_table(&mut parent, source);
            return parent;
        }
        let mut section = source.clone();
        let mut prefix = std::mem::take(&mut self.trailing_text);
        prefix.push('\n');
        section.decor_mut().set_prefix(prefix);
        (section.decor_mut()).set_suffix(format!("  # {}", self.comment));
        self.next_position += 1;
        section.set_position(Some(self.next_position));
        section
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMPLETE_FILE: &str = "goal = 'g'\ncase = 'patient'\n[classes]\nill = 'is ill'\nwell = ''\n\
        [features.age]\ndescription = 'years'\nrange = [1.0, 9.0]\n[features.note]\ntext = true\n";

    fn merge_complete_file(text: &str) -> String {
        let file = TaskFile::parse(COMPLETE_FILE).unwrap();
        let merged = file.merge_into_text(text, "new").unwrap();
        assert_eq!(TaskFile::parse(&merged).as_ref(), Ok(&file), "{merged}");
        assert_eq!(file.merge_into_text(&merged, "new").unwrap(), merged);
        merged
    }

    #[test]
    fn preserves_comments_and_marks_each_addition() {
        let text = "# title\ngoal   = 'g' # why\n\n[features.age] # mine\nrange = [1, 9]\n# end\n";
        let expected = "# title\ngoal   = 'g' # why\ncase = \"patient\"  # new\n\n\
            [features.age] # mine\nrange = [1, 9]\ndescription = \"years\"  # new\n# end\n\n\
            [classes]  # new\nill = \"is ill\"\nwell = \"\"\n\n[features.note]  # new\ntext = true\n";
        assert_eq!(merge_complete_file(text), expected);
    }

    #[test]
    fn merges_into_inline_tables_dotted_keys_and_empty_values() {
        for (text, expected) in [
            (
                "features = { age = { range = [1, 9] } } # mine",
                "# mine  # age.description, note: new",
            ),
            ("[features]\nage = {}", "# description, range: new"),
            (
                "features.age.range = [1, 9]",
                "features.age.description = \"years\"  # new",
            ),
            ("case = '' # mine", "case = \"patient\" # mine  # new"),
            ("goal = 'g'\r\n# mine", "# mine\n[classes]"),
        ] {
            let merged = merge_complete_file(text);
            assert!(merged.contains(expected), "{merged}");
        }
    }
}
