//! Semantic colours, from `themes/` or from a user's file of the same name.

use std::{collections::BTreeSet, io::ErrorKind};

use anyhow::{Context, bail};
use include_dir::{Dir, include_dir};
use ratatui::style::{Color, Style};
use serde::Deserialize;

use crate::util::directories;

static BUILT_IN_THEMES: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
struct ThemeColour(Color);

impl TryFrom<String> for ThemeColour {
    type Error = String;

    fn try_from(text: String) -> Result<ThemeColour, String> {
        let to_error_message =
            |_| format!("\"{text}\" is not a colour; write a name, 0 to 255, or #rrggbb");
        text.parse().map(ThemeColour).map_err(to_error_message)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ThemePalette {
    background: ThemeColour,
    text: ThemeColour,
    muted: ThemeColour,
    border: ThemeColour,
    accent: ThemeColour,
    selection: ThemeColour,
    good: ThemeColour,
    warning: ThemeColour,
    bad: ThemeColour,
    classes: Vec<ThemeColour>,
}

#[derive(Clone, Debug)]
pub struct Theme {
    pub base: Style,
    pub muted: Style,
    pub border: Style,
    pub accent: Style,
    pub selection: Style,
    pub good: Style,
    pub warning: Style,
    pub bad: Style,
    class_colours: Vec<ThemeColour>,
    /// Draw with ASCII only.
    pub ascii: bool,
}

impl Theme {
    pub fn list_names() -> BTreeSet<String> {
        let user_themes = std::fs::read_dir(directories::get_config_directory().join("themes"))
            .into_iter()
            .flatten();
        let user_themes = user_themes.filter_map(|entry| Some(entry.ok()?.path()));
        let files = user_themes.chain(BUILT_IN_THEMES.files().map(|file| file.path().into()));
        files
            .filter_map(|path| Some(path.file_name()?.to_str()?.strip_suffix(".toml")?.into()))
            .collect()
    }

    pub fn load(name: &str, ascii: bool) -> anyhow::Result<Theme> {
        let get_built_in = |name| {
            BUILT_IN_THEMES
                .get_file(format!("{name}.toml"))?
                .contents_utf8()
        };
        let path = directories::get_config_directory().join(format!("themes/{name}.toml"));
        let user_theme = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read_result => {
                Some(read_result.with_context(|| format!("cannot read {}", path.display()))?)
            }
        };
        if user_theme.is_none() && get_built_in(name).is_none() {
            bail!(
                "there is no theme \"{name}\"; choose from {}",
                Vec::from_iter(Theme::list_names()).join(", ")
            );
        }
        let error_context = || format!("cannot parse the theme file {}", path.display());
        let mut colours = toml::Table::new();
        for layer in [
            get_built_in("dark"),
            get_built_in(name),
            user_theme.as_deref(),
        ]
        .into_iter()
        .flatten()
        {
            colours.extend(layer.parse::<toml::Table>().with_context(error_context)?);
        }
        Ok(Theme::from_palette(
            colours.try_into().with_context(error_context)?,
            ascii,
        ))
    }

    /// For `NO_COLOR`.
    pub fn without_colour(ascii: bool) -> Theme {
        Theme {
            selection: Style::new().reversed(),
            ..Theme::from_palette(ThemePalette::default(), ascii)
        }
    }

    fn from_palette(palette: ThemePalette, ascii: bool) -> Theme {
        let to_style = |colour: ThemeColour| Style::new().fg(colour.0);
        Theme {
            base: to_style(palette.text).bg(palette.background.0),
            muted: to_style(palette.muted),
            border: to_style(palette.border),
            accent: to_style(palette.accent).bold(),
            selection: Style::new().bg(palette.selection.0).bold(),
            good: to_style(palette.good),
            warning: to_style(palette.warning),
            bad: to_style(palette.bad),
            class_colours: palette.classes,
            ascii,
        }
    }

    pub fn get_class_style(&self, class: usize) -> Style {
        let colour = self.class_colours.iter().cycle().nth(class);
        colour.map_or(Style::new(), |colour| Style::new().fg(colour.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unset_colours_fall_back_to_dark_theme() {
        let [dark, colour_blind, ..] = ["dark", "colour-blind", "light", "high-contrast"]
            .map(|name| Theme::load(name, false).unwrap());
        assert_eq!(colour_blind.base, dark.base);
        assert_ne!(colour_blind.good, dark.good);
        assert!(
            Theme::load("mauve", false)
                .unwrap_err()
                .to_string()
                .contains("high-contrast")
        );
    }
}
