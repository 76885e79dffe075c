//! The embeddings of a text feature's working rows, and the phrases that a test may use.

use std::collections::{BTreeSet, HashSet};

use unicode_segmentation::UnicodeSegmentation;

use crate::{
    data::{Dataset, RowIndex},
    learn::{
        binning::{prose::is_prose, training_sample::TrainingSample},
        hyperparameters::{MAX_CANDIDATE_PHRASES, MAX_CORPUS_BYTES},
        phrase_quality::{index_phrases, is_content_word},
    },
    llm::{self, Embedding, TextEncoder},
    questions::get_text_column,
    task::{Class, ClassId, FeatureKind, Task},
    tree::{NodeId, TreeState},
    util::job_handle::JobHandle,
};

pub struct EmbeddedCorpus {
    pub feature: String,
    /// The working rows that have a text, ascending.
    pub rows: Vec<RowIndex>,
    /// One for each of `rows`.
    pub embeddings: Vec<Embedding>,
    /// The embedding of each class's description.
    pub class_embeddings: Vec<Embedding>,
    pub phrases: Vec<(String, Embedding)>,
}

/// The text features to embed. Names and codes are included only if the task has nothing else.
pub fn select_embedded_features<'a>(state: &'a TreeState, data: Option<&Dataset>) -> Vec<&'a str> {
    let task = state.get_task();
    let (texts, others): (Vec<_>, Vec<_>) = task
        .iter_used_features()
        .map(|(_, feature)| feature)
        .filter(|feature| state.is_feature_allowed(NodeId::ROOT, &feature.name))
        .partition(|feature| feature.kind == FeatureKind::Text);
    let has_prose = |name: &&str| {
        data.is_none_or(|data| {
            get_text_column(task, &data.table, name)
                .is_some_and(|texts| is_prose(texts, &data.working_rows))
        })
    };
    let mut names: Vec<&str> = texts.iter().map(|feature| feature.name.as_str()).collect();
    if !others.is_empty() || names.iter().any(has_prose) {
        names.retain(has_prose);
    }
    names
}

/// The text that stands for each class: its phrase, or else its label. The label is used if the
/// phrase only quotes it, as the default one does, and if one label negates another. A class of
/// "everything else" has no meaning of its own, so it is compared as a minimal pair.
pub fn describe_classes(task: &Task) -> Vec<String> {
    let labels: Vec<String> = task
        .classes
        .iter()
        .map(|class| class.label.replace('_', " "))
        .collect();
    let negates_label = |label: &String| {
        label.split_once([' ', '-']).is_some_and(|(prefix, rest)| {
            ["no", "non", "not"].contains(&prefix.to_lowercase().as_str())
                && labels.iter().any(|other| other.eq_ignore_ascii_case(rest))
        })
    };
    let has_negation = labels.iter().any(negates_label);
    let describe_class = |(class, label): (&Class, &String)| match has_negation
        || class.phrase.contains(&format!("\"{}\"", class.label))
    {
        true => label.clone(),
        false => class.phrase.clone(),
    };
    task.classes
        .iter()
        .zip(&labels)
        .map(describe_class)
        .collect()
}

/// Without a table, the class whose description stands for the text of a synthetic `row`. The
/// classes take consecutive rows, in proportion to their rates.
pub fn get_synthetic_class(task: &Task, row: RowIndex, row_count: usize) -> ClassId {
    let class_count = task.classes.len();
    let rates = task
        .get_class_priors()
        .unwrap_or(vec![1.0 / class_count as f64; class_count]);
    let mut remaining_share = (f64::from(row) + 0.5) / row_count as f64;
    let is_reached = |rate: &f64| {
        remaining_share -= rate;
        remaining_share < 0.0
    };
    rates.iter().position(is_reached).unwrap_or(class_count - 1)
}

impl EmbeddedCorpus {
    pub fn new(
        encoder: &TextEncoder,
        task: &Task,
        sample: &TrainingSample,
        feature: &str,
        handle: &JobHandle,
    ) -> llm::Result<EmbeddedCorpus> {
        let data = &sample.data;
        let descriptions = describe_classes(task);
        let mut corpus = EmbeddedCorpus {
            feature: feature.into(),
            rows: data.working_rows.clone(),
            embeddings: vec![],
            class_embeddings: encoder.embed_texts(&descriptions, handle)?,
            phrases: vec![],
        };
        let Some(texts) =
            get_text_column(task, &data.table, feature).filter(|_| sample.has_real_data)
        else {
            let classes = corpus
                .rows
                .iter()
                .map(|&row| get_synthetic_class(task, row, data.table.row_count));
            corpus.embeddings = classes
                .map(|class| corpus.class_embeddings[class].clone())
                .collect();
            return Ok(corpus);
        };
        corpus.rows.retain(|&row| !texts[row as usize].is_empty());
        let row_texts: Vec<&String> = corpus
            .rows
            .iter()
            .map(|&row| &texts[row as usize])
            .collect();
        corpus.embeddings = encoder.embed_texts(&row_texts, handle)?;

        let phrases = collect_phrases(encoder, task, texts, &corpus.rows, handle)?;
        let embeddings = encoder.embed_texts(&phrases, handle)?;
        corpus.phrases = phrases.into_iter().zip(embeddings).collect();
        Ok(corpus)
    }

    /// `None` if `row` has no text.
    pub fn get_embedding(&self, row: RowIndex) -> Option<&Embedding> {
        Some(&self.embeddings[self.rows.binary_search(&row).ok()?])
    }
}

/// The class descriptions, then the frequent phrases, then the rarer words that disclose no row:
/// those of the encoder's vocabulary that a text writes in lower case, unlike a name.
fn collect_phrases(
    encoder: &TextEncoder,
    task: &Task,
    texts: &[String],
    rows: &[RowIndex],
    handle: &JobHandle,
) -> llm::Result<Vec<String>> {
    let normalise = |text: &str| {
        text.trim_matches(|c: char| !c.is_alphanumeric())
            .to_lowercase()
    };
    // A repeated text counts once, or its words would pass for frequent ones.
    let (mut whole_texts, mut byte_count) = (HashSet::new(), 0);
    let (mut sample, mut rng) = (rows.to_vec(), fastrand::Rng::with_seed(0));
    rng.shuffle(&mut sample);
    sample.retain(|&row| {
        byte_count += texts[row as usize].len();
        whole_texts.insert(normalise(&texts[row as usize]))
            && byte_count - texts[row as usize].len() < MAX_CORPUS_BYTES
    });
    let lowered: Vec<String> = sample
        .iter()
        .map(|&row| texts[row as usize].to_lowercase())
        .collect();
    let mut frequent: Vec<_> = index_phrases(&lowered).into_iter().collect();
    frequent.sort_by_key(|(_, documents)| std::cmp::Reverse(documents.len()));
    let words: BTreeSet<&str> = sample
        .iter()
        .flat_map(|&row| texts[row as usize].unicode_words())
        .filter(|word| word.chars().all(char::is_lowercase) && is_content_word(word))
        .collect();
    let mut words = encoder.filter_vocabulary_words(words, handle)?;
    rng.shuffle(&mut words);

    let labels = task
        .classes
        .iter()
        .map(|class| class.label.replace('_', " "));
    let class_phrases = describe_classes(task).into_iter().chain(labels);
    let class_phrases = class_phrases.filter(|phrase| {
        phrase
            .unicode_words()
            .any(|word| is_content_word(&word.to_lowercase()))
    });
    let mut seen = HashSet::new();
    Ok(class_phrases
        .chain(frequent.into_iter().map(|(phrase, _)| phrase.into()))
        .chain(words.into_iter().map(String::from))
        .filter(|phrase| {
            !whole_texts.contains(&normalise(phrase)) && seen.insert(normalise(phrase))
        })
        .take(MAX_CANDIDATE_PHRASES)
        .collect())
}
