//! Extracts a question from a reply, and rejects what is not one plain yes/no question.

use unicode_segmentation::UnicodeSegmentation;

use crate::util::text::is_function_word;

/// The paper's limit on "and" and "or" in one question.
pub const MAX_LOGICAL_OPERATORS: usize = 2;
const MAX_QUESTION_WORDS: usize = 24;
const VAGUE_WORDS: [&str; 3] = ["could", "might", "possibly"];
/// Phrases that refer to the revision prompt, and are meaningless when a question is asked about
/// one text.
const PROMPT_REFERENCE_PHRASES: [&str; 5] = [
    "group a",
    "group b",
    "these texts",
    "these words",
    "other texts",
];
/// The verbs that can open a yes/no question.
const AUXILIARY_VERBS: [&str; 14] = [
    "is", "are", "was", "were", "do", "does", "did", "has", "have", "had", "can", "will", "would",
    "should",
];
/// A question that joins the two words of a pair with "or" asks which holds.
const OPPOSITES: [[&str; 2]; 6] = [
    ["positive", "negative"],
    ["good", "bad"],
    ["true", "false"],
    ["high", "low"],
    ["real", "fake"],
    ["yes", "no"],
];
/// Phrases that introduce a list of words, which a `mentions` test matches without a model.
const WORD_LIST_PHRASES: [&str; 7] = [
    "words like",
    "words such as",
    "phrases like",
    "phrases such as",
    "the word",
    "the phrase",
    "keyword",
];

const CATCH_ALL_PHRASES: [&str; 7] = [
    " or any other ",
    " or other ",
    " or anything ",
    " or any related ",
    " or similar ",
    " and any other ",
    " and other ",
];

/// Extracts and normalises the first question in `text`, or returns the constraint that it
/// violates.
pub fn parse_question(text: &str) -> Result<String, String> {
    let heading = text
        .split_once(':')
        .filter(|(head, _)| head.to_lowercase().ends_with("question"));
    let text = heading.map_or(text, |(_, rest)| rest);
    let first_sentence = text.trim().split(['?', '\n']).next().unwrap_or_default();
    let question = first_sentence
        .trim_start_matches(['"', '*', ' '])
        .replace("(yes/no)", "");
    let lowercase = question.to_lowercase();
    let words: Vec<&str> = lowercase
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    // Each comma after the first counts as an implicit "or".
    let operator_count = words
        .iter()
        .filter(|word| matches!(**word, "and" | "or"))
        .count()
        + lowercase.matches(',').count().saturating_sub(1);
    let violation = if !(3..=MAX_QUESTION_WORDS).contains(&words.len())
        || question.len() > 12 * MAX_QUESTION_WORDS
    {
        "is too short or too long"
    } else if ["what", "which", "who", "why", "how", "when", "where"].contains(&words[0]) {
        "cannot be answered yes or no"
    } else if operator_count > MAX_LOGICAL_OPERATORS {
        "joins too many things"
    } else if words.iter().any(|word| VAGUE_WORDS.contains(word)) {
        "is vague"
    } else if lowercase.contains(['<', '[', '{'])
        || lowercase.contains("__")
        || PROMPT_REFERENCE_PHRASES
            .iter()
            .any(|phrase| lowercase.contains(phrase))
    {
        "does not stand alone"
    } else {
        // Splitting at a question mark inside a quotation drops the closing quote, so restore it.
        let closing_quote = if question.matches('"').count() % 2 == 1 {
            "\""
        } else {
            ""
        };
        return Ok(format!(
            "{}{closing_quote}?",
            question.split_whitespace().collect::<Vec<_>>().join(" ")
        ));
    };
    Err(format!("its question {violation}"))
}

/// Removes a last item such as "or any other symptoms", to which a small model answers yes for
/// almost any text.
pub fn remove_catch_all(question: &str) -> String {
    let indices = CATCH_ALL_PHRASES
        .iter()
        .filter_map(|phrase| question.find(phrase));
    let Some(index) = indices.min() else {
        return question.into();
    };
    let items = question[..index].trim_end_matches(',');
    match items.rsplit_once(", ") {
        Some((first_items, last_item)) => format!("{first_items} or {last_item}"),
        None => items.into(),
    }
}

/// Truncates a comma-separated list to three items, since small models generate long enumerations.
pub fn truncate_list(question: &str) -> String {
    match question.split(", ").collect::<Vec<_>>()[..] {
        [first, second, third, _, ..] => {
            let third = third.trim_start_matches("and ").trim_start_matches("or ");
            format!("{first}, {second} or {third}")
        }
        _ => question.into(),
    }
}

/// The constraints of the guided method, beyond the paper's.
pub fn check_plain_question(question: &str, class_labels: &[&str]) -> Result<(), String> {
    let lowercase = question.to_lowercase();
    let words: Vec<&str> = lowercase.unicode_words().collect();
    let alternatives: Vec<&[&str]> = words.split(|word| *word == "or").collect();
    let find_alternative = |name: &str| {
        let name = name.to_lowercase();
        let name_words: Vec<&str> = name.unicode_words().collect();
        let has_name = |words: &&[&str]| {
            words
                .windows(name_words.len().max(1))
                .any(|window| window == name_words)
        };
        alternatives.iter().position(has_name)
    };
    let offers_choice = |names: &[&str]| {
        let indices: Vec<usize> = names.iter().copied().filter_map(find_alternative).collect();
        indices.iter().any(|index| *index != indices[0])
    };
    // With more classes, a question may well take two of them against the rest.
    let is_choice = (class_labels.len() == 2 && offers_choice(class_labels))
        || OPPOSITES.iter().any(|pair| offers_choice(pair));
    let items = lowercase
        .split(',')
        .flat_map(|part| part.split(" or "))
        .flat_map(|part| part.split(" and "));
    let has_empty_item = items.skip(1).any(|item| {
        item.unicode_words().next().is_some() && item.unicode_words().all(is_function_word)
    });
    if is_choice
        || !words
            .first()
            .is_some_and(|word| AUXILIARY_VERBS.contains(word))
    {
        Err("its question cannot be answered yes or no".into())
    } else if has_empty_item
        || WORD_LIST_PHRASES
            .iter()
            .any(|phrase| lowercase.contains(phrase))
    {
        Err("its question is a list of words".into())
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalises_valid_questions_and_rejects_invalid_ones() {
        assert_eq!(
            parse_question(" \"Is there a  fever (yes/no)?\" It helps.").unwrap(),
            "Is there a fever?"
        );
        assert_eq!(
            parse_question("New question:\nIs it red?").unwrap(),
            "Is it red?"
        );
        assert_eq!(
            parse_question(&truncate_list("Is it a, b, c, d, or e")).unwrap(),
            "Is it a, b or c?"
        );
        for invalid_question in [
            "Fever?",
            "What is wrong here?",
            "Is it a or b or c and d?",
            "Is it a, b, c, or d?",
            "Might it be flu?",
            "Is it like Group A?",
            "Is it about ___?",
        ] {
            assert!(
                parse_question(invalid_question).is_err(),
                "{invalid_question}"
            );
        }
    }

    #[test]
    fn catch_all_item_is_removed() {
        let questions = [
            "Is it a leak, a crack, or any other fault",
            "Is it a leak or other damage",
            "Is it a leak or a crack",
        ];
        assert_eq!(
            questions.map(remove_catch_all),
            [
                "Is it a leak or a crack",
                "Is it a leak",
                "Is it a leak or a crack"
            ]
        );
    }

    #[test]
    fn rejects_choices_and_word_lists() {
        let is_plain = |question| check_plain_question(question, &["Spam", "genuine post"]).is_ok();
        for question in [
            "positive or negative?",
            "Is the review positive or negative?",
            "Is it spam or a genuine post?",
            "Is it spam or not?",
            "Does the text use words like again, in the or thank?",
            "Does the text mention thanks, again or in the?",
            "The text mentions a fever?",
        ] {
            assert!(!is_plain(question), "{question}");
        }
        assert!(is_plain(
            "Does the text mention a fever, chills, or night sweats?"
        ));
        assert!(is_plain("Is this post spam or an advertisement?"));
    }
}
