//! The terminal front end: [`app`] turns input into effects, and [`Tui`] runs them.

mod actions;
mod app;
mod canvas;
mod commands;
mod console_input;
mod dialogs;
mod driver;
mod label_layout;
mod panes;
mod preconditions;
mod terminal;
mod text;
mod theme;
mod view;
mod views;
mod widgets;
mod workspace;

use canvas::{Canvas, ClickTarget};
use commands::Action;
pub use commands::render_keys_page;
pub use driver::{InputEvent, LaunchOptions, Tui};
pub use terminal::run_tui;
use theme::Theme;
use view::{Effect, EffectsResult, KeyHint, View, ViewContext};
