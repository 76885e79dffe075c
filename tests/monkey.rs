//! Random keys, clicks and resizes, down to a 1x1 screen, must cause no panic or hang.
//!
//! The TUI runs in-process for speed. This test has its own crate because it changes the working
//! directory and the environment. Set `ESPALIER_KEYS` for a longer run, and `ESPALIER_SEED` for a
//! different seed.

use std::collections::BTreeSet;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use espalier::{
    llm::{LlmSettings, ModelSpec},
    tui::{LaunchOptions, Tui},
};
use ratatui::{buffer::Buffer, layout::Rect};

/// Excludes `/`, so that a typed file name cannot leave the temporary directory.
const INPUT_CHARACTERS: &str =
    "abcdefghijklmnoprstuvwxyzABCDEFGHILNORSTUVX0123456789 .,-+=*(:?!#|%é血";
const SPECIAL_KEYS: [KeyCode; 12] = [
    KeyCode::Up,
    KeyCode::Down,
    KeyCode::Down,
    KeyCode::Down,
    KeyCode::Left,
    KeyCode::Right,
    KeyCode::Tab,
    KeyCode::Home,
    KeyCode::End,
    KeyCode::PageDown,
    KeyCode::Backspace,
    KeyCode::Delete,
];

fn read_env_u64(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn generate_random_event(rng: &mut fastrand::Rng, area: Rect) -> Event {
    let to_key_event = |code: KeyCode| Event::Key(code.into());
    match rng.u8(0..100) {
        0..14 => to_key_event(KeyCode::Enter),
        14..26 => to_key_event(KeyCode::Esc),
        26..54 => to_key_event(SPECIAL_KEYS[rng.usize(..SPECIAL_KEYS.len())]),
        54..59 => Event::Mouse(MouseEvent {
            kind: MouseEventKind::Down(MouseButton::Left),
            column: rng.u16(..area.width),
            row: rng.u16(..area.height),
            modifiers: KeyModifiers::NONE,
        }),
        59 => Event::Paste("1e309\u{1b}[2J\n🩺".into()),
        _ => to_key_event(KeyCode::Char(
            rng.choice(INPUT_CHARACTERS.chars().collect::<Vec<_>>())
                .unwrap(),
        )),
    }
}

/// Whether the file picker or the model menu is open. They could reach other directories or hosts.
fn can_escape_sandbox(tui: &mut Tui) -> bool {
    let has_hint = |hint_text: &str| {
        tui.get_key_hints()
            .iter()
            .any(|(_, name)| *name == hint_text)
    };
    let (is_file_picker, is_menu) = (has_hint("folder above"), has_hint("choose"));
    let mut buffer = Buffer::empty(Rect::new(0, 0, 60, 20));
    if is_menu {
        tui.render(&mut buffer);
    }
    is_file_picker
        || buffer
            .content
            .iter()
            .map(|cell| cell.symbol())
            .collect::<String>()
            .contains("Ollama")
}

fn derive_and_split(tui: &mut Tui) {
    for character in "=ratio = glucose / age\rfratio\r".chars() {
        while tui.has_background_task() || tui.has_running_work() {
            tui.process_inputs();
        }
        let code = if character == '\r' {
            KeyCode::Enter
        } else {
            KeyCode::Char(character)
        };
        tui.handle_event(Event::Key(code.into()));
    }
    let task = tui.get_controller().unwrap().get_state().get_task();
    assert!(task.get_feature("ratio").is_some());
}

#[test]
fn random_input_never_panics() {
    let home_directory = tempfile::tempdir().unwrap();
    for name in ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"] {
        // SAFETY: this is the crate's only test, and it has started no thread yet.
        unsafe { std::env::set_var(name, home_directory.path()) };
    }
    std::env::set_current_dir(home_directory.path()).unwrap();
    let fixture_directory = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::fs::copy(fixture_directory.join("v1.csv"), "v1.csv").unwrap();
    for name in ["t.sav", "partial.dta"] {
        std::fs::copy(fixture_directory.join("typed").join(name), name).unwrap();
    }
    let notes: String = (0..90)
        .map(|n| {
            format!(
                "{},{n},{}\n",
                [
                    "a dry cough all night",
                    "no pain at all today",
                    "sore and swollen knee"
                ][n % 3]
                    .to_string()
                    + &format!(" since day {n}"),
                ["x", "y", "z"][n % 7 % 3]
            )
        })
        .collect();
    std::fs::write("notes.csv", format!("note,days,outcome\n{notes}")).unwrap();

    let mut rng = fastrand::Rng::with_seed(read_env_u64("ESPALIER_SEED", 0));
    let mut seen_footers = BTreeSet::new();
    let files = [
        Some("v1.espalier"),
        Some("v1.csv"),
        Some("points.espalier"),
        Some("v1.espalier"),
        Some("notes.csv"),
        None,
        Some("t.sav"),
        Some("partial.dta"),
    ];
    for file in files
        .into_iter()
        .cycle()
        .take(read_env_u64("ESPALIER_KEYS", 5000) as usize / 500)
    {
        std::fs::remove_file("v1.espalier").ok();
        std::fs::copy(fixture_directory.join("v1.espalier"), "v1.espalier").unwrap();
        let mut scripted_keys = vec![];
        if file == Some("points.espalier") {
            let arguments = "grow v1.csv --target outcome --model none --tests points --force -o points.espalier";
            let output = std::process::Command::new(env!("CARGO_BIN_EXE_espalier"))
                .args(arguments.split(' '))
                .output()
                .unwrap();
            assert!(output.status.success(), "{output:?}");
            // Popped from the end, these open the checklist editor.
            scripted_keys = vec![KeyCode::Enter, KeyCode::Char('e')];
        }
        let settings = LlmSettings {
            spec: ModelSpec::None,
            ..LlmSettings::default()
        };
        let mut tui = Tui::new(LaunchOptions {
            file: file.map(Into::into),
            llm_settings: settings,
            ..LaunchOptions::default()
        })
        .unwrap();
        let mut buffer = Buffer::empty(Rect::new(0, 0, 80, 24));
        // Random keys never spell a formula, so each saved session starts by deriving a feature.
        if file == Some("v1.espalier") {
            derive_and_split(&mut tui);
        }
        for _ in 0..500 {
            // Usually wait for running work to finish, but sometimes send the key while it runs.
            while tui.has_background_task() || (tui.has_running_work() && rng.u8(0..10) > 0) {
                tui.process_inputs();
            }
            if rng.u8(0..10) == 0 {
                let max_size = [(3, 3), (24, 12), (90, 30), (200, 50)][rng.usize(0..4)];
                buffer.resize(Rect::new(
                    0,
                    0,
                    rng.u16(1..=max_size.0),
                    rng.u16(1..=max_size.1),
                ));
            }
            buffer.reset();
            tui.render(&mut buffer);
            assert!(
                buffer
                    .content
                    .iter()
                    .all(|cell| !cell.symbol().contains(char::is_control))
            );
            let hints = tui.get_key_hints();
            let should_back_out = can_escape_sandbox(&mut tui);
            tui.handle_event(if should_back_out {
                Event::Key(KeyCode::Esc.into())
            } else if let Some(key) = scripted_keys.pop() {
                Event::Key(key.into())
            } else {
                generate_random_event(&mut rng, buffer.area)
            });
            seen_footers.insert(hints);
            assert!(
                tui.get_controller()
                    .is_none_or(|controller| controller.get_model().is_none())
            );
        }
    }
    assert!(
        seen_footers.len() > 20,
        "the keys reached only {} footers",
        seen_footers.len()
    );
}
