//! A prompt, and its recorded form, in which row data is replaced by placeholders.

pub(super) mod templates;

use serde::{Deserialize, Serialize};

use crate::util::text::truncate_with_ellipsis;

const REDACTED: &str = "⟦not recorded: it shows rows⟧";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    /// The name of the source template.
    pub template: String,
    pub system: String,
    pub user: String,
    /// The prefix of the assistant's reply.
    pub prefill: String,
    /// The substrings that are row data.
    pub quotes: Vec<RowQuote>,
    /// Whether it contains row-derived text other than `quotes`, such as extracted phrases.
    pub has_row_data: bool,
}

/// A cell, or an entire row if `feature` is `None`, exactly as it appears in the prompt.
#[derive(Clone, Debug, PartialEq)]
pub struct RowQuote {
    pub row: u32,
    pub feature: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedPrompt {
    pub system: String,
    pub user: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub prefill: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quotes: Vec<QuoteReference>,
    /// Whether the prompt contained row data, in which case it or its reply may disclose some.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_rows: bool,
}

/// The row and feature of a quote, and its length in characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuoteReference {
    row: u32,
    feature: Option<String>,
    chars: usize,
}

/// Applies each (from, to) replacement throughout `text`, never within the output of an earlier
/// replacement.
fn replace_all(text: &str, replacements: &[(String, String)]) -> String {
    let Some(index) = replacements
        .iter()
        .position(|(from, _)| text.contains(from))
    else {
        return text.into();
    };
    let (from, to) = &replacements[index];
    text.split(from)
        .map(|part| replace_all(part, &replacements[index + 1..]))
        .collect::<Vec<_>>()
        .join(to)
}

impl QuoteReference {
    /// Displayed row numbers are 1-based.
    fn format_placeholder(&self) -> String {
        let row_number = u64::from(self.row) + 1;
        match &self.feature {
            Some(feature) => format!("⟦row {row_number}: {feature}⟧"),
            None => format!("⟦row {row_number}⟧"),
        }
    }
}

impl Prompt {
    pub fn with_quotes(self, quotes: Vec<RowQuote>) -> Prompt {
        Prompt { quotes, ..self }
    }

    /// Marks the prompt as containing row-derived text.
    pub fn with_row_data(self) -> Prompt {
        Prompt {
            has_row_data: true,
            ..self
        }
    }

    pub fn contains_row_data(&self) -> bool {
        self.has_row_data || !self.quotes.is_empty()
    }

    pub(super) fn get_parts(&self) -> [&str; 3] {
        [&self.system, &self.user, &self.prefill]
    }

    /// Replaces each quote with a placeholder.
    pub fn to_recorded(&self) -> RecordedPrompt {
        let mut quotes: Vec<&RowQuote> = self
            .quotes
            .iter()
            .filter(|quote| !quote.text.is_empty())
            .collect();
        // Longest first, because one quote may be a substring of another.
        quotes.sort_by_key(|quote| std::cmp::Reverse(quote.text.len()));
        let to_reference = |quote: &&RowQuote| QuoteReference {
            row: quote.row,
            feature: quote.feature.clone(),
            chars: quote.text.chars().count(),
        };
        let replacements: Vec<_> = quotes
            .iter()
            .map(|quote| (quote.text.clone(), to_reference(quote).format_placeholder()))
            .collect();
        // A quote that the template transformed cannot be located, so the entire prompt is
        // redacted.
        let all_found = quotes.iter().all(|quote| {
            self.get_parts()
                .iter()
                .any(|part| part.contains(&quote.text))
        });
        let [system, user, prefill] = self.get_parts().map(|part| {
            if all_found || part.is_empty() {
                replace_all(part, &replacements)
            } else {
                REDACTED.into()
            }
        });
        RecordedPrompt {
            system,
            user,
            prefill,
            quotes: quotes.iter().map(to_reference).collect(),
            from_rows: self.contains_row_data(),
        }
    }
}

impl RecordedPrompt {
    pub fn contains_text(&self, text: &str) -> bool {
        [&self.system, &self.user, &self.prefill]
            .iter()
            .any(|part| part.contains(text))
    }

    /// Returns the rows whose cell for `feature` the prompt quotes.
    pub fn get_quoted_rows(&self, feature: &str) -> impl Iterator<Item = u32> {
        self.quotes
            .iter()
            .filter(move |quote| quote.feature.as_deref() == Some(feature))
            .map(|quote| quote.row)
    }

    /// Reconstructs the prompt as it was sent, using `get_text` to look up each cell or row. A
    /// placeholder remains where it returns `None`.
    pub fn restore_prompt(&self, get_text: impl Fn(u32, Option<&str>) -> Option<String>) -> Prompt {
        let to_replacement = |reference: &QuoteReference| {
            let text = get_text(reference.row, reference.feature.as_deref())?;
            Some((
                reference.format_placeholder(),
                truncate_with_ellipsis(&text, reference.chars),
            ))
        };
        let replacements: Vec<_> = self.quotes.iter().filter_map(to_replacement).collect();
        let [system, user, prefill] =
            [&self.system, &self.user, &self.prefill].map(|part| replace_all(part, &replacements));
        Prompt {
            system,
            user,
            prefill,
            has_row_data: self.from_rows,
            ..Prompt::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_quoted_prompt(user: &str, texts: &[&str]) -> Prompt {
        let make_quote = |(row, text): (u32, &&str)| RowQuote {
            row,
            feature: Some("note".into()),
            text: text.to_string(),
        };
        Prompt {
            user: user.into(),
            quotes: (0..).zip(texts).map(make_quote).collect(),
            ..Prompt::default()
        }
    }

    #[test]
    fn quotes_are_redacted_and_restored() {
        let cells = ["row", "a row of spots on the arm"];
        let prompt = make_quoted_prompt(
            "<row> <a row of…>",
            &[cells[0], &truncate_with_ellipsis(cells[1], 9)],
        );
        let record = prompt.to_recorded();
        assert_eq!(record.user, "<⟦row 1: note⟧> <⟦row 2: note⟧>");
        assert_eq!(
            record
                .restore_prompt(|row, _| Some(cells[row as usize].into()))
                .user,
            prompt.user
        );
        assert_eq!(record.restore_prompt(|_, _| None).user, record.user);
    }

    #[test]
    fn unmatched_quote_redacts_entire_prompt() {
        assert_eq!(
            make_quoted_prompt("FEVER", &["fever"]).to_recorded().user,
            REDACTED
        );
    }
}
