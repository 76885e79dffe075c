//! Repairs the events of a Windows console, which reports AltGr as Ctrl+Alt and a paste as keys.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

const ALT_GR: KeyModifiers = KeyModifiers::CONTROL.union(KeyModifiers::ALT);
/// Nobody presses this many different keys between two reads of the console.
const MIN_PASTE_CHARS: usize = 3;

fn remove_alt_gr(event: Event) -> Event {
    match event {
        // A plain letter or digit with both modifiers is a shortcut, and not a composed character.
        Event::Key(key)
            if key.modifiers.contains(ALT_GR)
                && key
                    .code
                    .as_char()
                    .is_some_and(|c| !c.is_ascii_alphanumeric()) =>
        {
            Event::Key(KeyEvent {
                modifiers: key.modifiers - ALT_GR,
                ..key
            })
        }
        other => other,
    }
}

fn get_typed_char(event: &Event) -> Option<char> {
    let key = event
        .as_key_event()
        .filter(|key| !key.modifiers.intersects(ALT_GR))?;
    match key.code {
        KeyCode::Enter => Some('\n'),
        KeyCode::Tab => Some('\t'),
        code => code.as_char(),
    }
}

/// `burst` holds the events that were waiting together.
pub fn repair_console_events(burst: Vec<Event>) -> Vec<Event> {
    let presses = burst.into_iter().filter(|event| !event.is_key_release());
    let events: Vec<Event> = presses.map(remove_alt_gr).collect();
    let text: Option<Vec<char>> = events.iter().map(get_typed_char).collect();
    match text {
        // One character over and over is a key that is held down.
        Some(text) if text.len() >= MIN_PASTE_CHARS && text.iter().any(|c| *c != text[0]) => {
            vec![Event::Paste(text.into_iter().collect())]
        }
        _ => events,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_keys(text: &str, modifiers: KeyModifiers) -> Vec<Event> {
        let keys = text
            .chars()
            .map(|c| KeyEvent::new(KeyCode::Char(c), modifiers));
        keys.map(Event::Key).collect()
    }

    #[test]
    fn alt_gr_gives_a_plain_character_and_a_shortcut_stays() {
        let repair = |text| repair_console_events(build_keys(text, ALT_GR));
        assert_eq!(repair("@ą"), build_keys("@ą", KeyModifiers::NONE));
        assert_eq!(repair("a"), build_keys("a", ALT_GR));
    }

    #[test]
    fn a_burst_of_text_is_a_paste_and_a_held_key_is_not() {
        let repair = |text| repair_console_events(build_keys(text, KeyModifiers::NONE));
        assert_eq!(repair("quit"), [Event::Paste("quit".into())]);
        assert_eq!(repair("jjjj"), build_keys("jjjj", KeyModifiers::NONE));
    }
}
