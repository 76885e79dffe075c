//! Identifies the model, and the way of answering, that a cut-off was fitted to.

/// Appended to the name of a served model that answers by token scores, because its cut-offs are
/// invalid in `Ask` mode.
const PROBED_SUFFIX: &str = " (probed)";

/// The model whose answers a cut-off was fitted to. A question test stores its `Display` form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AnswerSource<'a> {
    /// The named model, answering in the way that its capabilities prefer.
    Default(&'a str),
    /// The named model, answering by token scores although it does not prefer them.
    Probed(&'a str),
}

impl<'a> AnswerSource<'a> {
    pub fn parse_stored(stored: &'a str) -> AnswerSource<'a> {
        stored
            .strip_suffix(PROBED_SUFFIX)
            .map_or(AnswerSource::Default(stored), AnswerSource::Probed)
    }

    pub fn get_model_name(self) -> &'a str {
        match self {
            AnswerSource::Default(name) | AnswerSource::Probed(name) => name,
        }
    }
}

impl std::fmt::Display for AnswerSource<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            AnswerSource::Default(name) => f.write_str(name),
            AnswerSource::Probed(name) => write!(f, "{name}{PROBED_SUFFIX}"),
        }
    }
}
