//! Renders prompts from the templates in `prompts/`. A user template of the same name takes
//! precedence.
//!
//! A template has up to three blocks: `system`, `user` and `prefill`.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, value::Serde};
use serde::Serialize;

use crate::llm::{LlmError, Prompt, Result};

static BUILT_IN_TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/prompts");

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = create_environment();
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    let load_user_template =
        minijinja::path_loader(crate::util::directories::get_config_directory().join("prompts"));
    templates.set_loader(move |name| {
        let built_in = || {
            Some(
                BUILT_IN_TEMPLATES
                    .get_file(name)?
                    .contents_utf8()?
                    .to_owned()
                    .into(),
            )
        };
        Ok(load_user_template(name)?.or_else(built_in))
    });
    templates
});

/// A Jinja environment with `trim_blocks` and `lstrip_blocks` and no auto-escaping, as chat
/// templates expect.
pub fn create_environment() -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build();
    environment.set_syntax(syntax.expect("the delimiters are the default ones"));
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    environment
}

impl Prompt {
    /// Renders `prompts/NAME.j2`. Each block is trimmed, except that the prefill keeps leading and
    /// trailing spaces.
    pub fn render(name: &str, context: impl Serialize) -> Result<Prompt> {
        let file_name = format!("{name}.j2");
        let to_template_error = |cause: &dyn ToString| LlmError::InvalidTemplate {
            name: file_name.clone(),
            cause: cause.to_string(),
        };
        let mut rendered = TEMPLATES
            .get_template(&file_name)
            .and_then(|template| template.render_captured(Serde(context)))
            .map_err(|error| to_template_error(&error))?;
        let mut render_block =
            |name| match rendered.with_state_mut(|state| state.render_block(name)) {
                Err(error) if error.kind() == ErrorKind::UnknownBlock && name != "user" => {
                    Ok(String::new())
                }
                text => text.map_err(|error| to_template_error(&error)),
            };
        Ok(Prompt {
            template: name.into(),
            system: render_block("system")?.trim().into(),
            user: render_block("user")?.trim().into(),
            prefill: render_block("prefill")?.trim_matches(['\r', '\n']).into(),
            ..Prompt::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_templates_parse() {
        for file in BUILT_IN_TEMPLATES.files() {
            let parsed = create_environment()
                .template_from_str(file.contents_utf8().unwrap())
                .map(drop);
            assert!(parsed.is_ok(), "{}: {parsed:?}", file.path().display());
        }
    }

    #[test]
    fn renders_blocks_as_prompt_parts() {
        let prompt = Prompt::render("check", ()).unwrap();
        assert_eq!(
            prompt.get_parts(),
            ["You answer in one word.", "What colour is grass?", ""]
        );
        assert!(matches!(
            Prompt::render("absent", ()),
            Err(LlmError::InvalidTemplate { .. })
        ));
    }
}
