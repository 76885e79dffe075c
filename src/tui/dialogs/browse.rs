//! The command palette, and the help, search, activity log and theme dialogs.

use ratatui::text::{Line, Span};

use crate::{
    tree::NodeId,
    tui::{
        Action, Effect, Theme, ViewContext,
        commands::{COMMAND_GROUPS, NAVIGATION_KEYS, iter_commands},
        widgets::{Menu, MenuItem, Pager},
    },
};

const STATUS_MARKERS: &[(&str, &str)] = &[
    ("~", "An estimate that no label has checked"),
    ("✓", "Approved"),
    ("✎", "Changed by hand"),
    ("⊘", "Locked"),
    ("!", "The labels contradict the model"),
    ("?", "Waiting for your choice"),
    ("x", "Failed to grow; g tries again"),
    ("or ?, /?", "Cases with a missing value go here too"),
];

pub(super) fn build_command_item(action: Action, cx: ViewContext) -> MenuItem {
    let spec = action.get_spec();
    let name = match spec.key {
        "" => spec.name.into(),
        key => format!("{} ({key})", spec.name),
    };
    MenuItem::new(name, spec.help, move |_| {
        vec![Effect::DispatchAction(action)]
    })
    .with_disabled_reason(action.get_disabled_reason(cx))
}

pub fn build_command_palette(cx: ViewContext) -> Menu {
    let actions = iter_commands()
        .map(|spec| spec.action)
        .filter(|action| *action != Action::Palette);
    Menu::new(
        "Commands",
        actions.map(|action| build_command_item(action, cx)),
    )
}

pub fn build_help_pager() -> Pager {
    Pager::new("Help", 76, |cx, width| {
        let theme = cx.theme;
        let format_row = |key: &str, text: &str| {
            Line::from(vec![
                Span::styled(theme.fit_to_width(key, 9), theme.accent),
                Span::raw(text.to_string()),
            ])
        };
        let format_heading = |text: &str| {
            [
                Line::default(),
                Line::styled(text.to_string(), theme.base.bold()),
            ]
        };
        let intro = "Read the tree from the top: each line is a group of cases, with its probability. Correct what is wrong (e, v), approve it (A) and export it (E). Everything is saved as you go, and u undoes anything.";
        let mut lines = theme.wrap_text(intro, width, theme.base);
        lines.extend(
            format_heading("Move").into_iter().chain(
                NAVIGATION_KEYS
                    .iter()
                    .map(|(key, text)| format_row(key, text)),
            ),
        );
        lines.extend(
            format_heading("Marks").into_iter().chain(
                STATUS_MARKERS
                    .iter()
                    .map(|(marker, text)| format_row(marker, text)),
            ),
        );
        for (group, specs) in COMMAND_GROUPS {
            lines.extend(format_heading(group));
            lines.extend(specs.iter().map(|spec| match spec.key {
                "" => format_row(":", &format!("{}: {}", spec.name, spec.help)),
                key => format_row(key, spec.help),
            }));
        }
        lines
    })
}

pub fn build_search_menu(cx: ViewContext) -> Menu {
    let state = cx.get_state();
    let items = state.iter_subtree(NodeId::ROOT).map(|(id, node)| {
        let detail = format!("node {id}: {} {}", state.format_node_rule(id), node.note);
        MenuItem::new(state.format_node_label(id), detail, move |_| {
            vec![Effect::SelectNode(id)]
        })
    });
    Menu::new("Search the tree", items)
}

pub fn build_activity_pager() -> Pager {
    Pager::new("Activity, newest first", 100, |cx, width| {
        let lines = cx.get_controller().get_activity_log().iter().rev();
        lines
            .flat_map(|line| cx.theme.wrap_text(line, width, cx.theme.base))
            .collect()
    })
}

pub fn build_theme_menu() -> Menu {
    let theme_items = Theme::list_names().into_iter().map(|name| {
        MenuItem::new(name.clone(), "", move |cx| {
            vec![Effect::SetTheme {
                name: Some(name.clone()),
                ascii: cx.theme.ascii,
            }]
        })
    });
    let ascii_item = MenuItem::new("ASCII only, on or off", "", |cx| {
        vec![Effect::SetTheme {
            name: None,
            ascii: !cx.theme.ascii,
        }]
    });
    Menu::new("Theme", theme_items.chain([ascii_item]))
}
