//! The command table: the single source for the key bindings, the footer, the palette, the help and
//! the docs.

use crossterm::event::KeyCode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Pause,
    GrowLevel,
    GrowAll,
    Regrow,
    Steer,
    StepMode,
    Stop,
    Size,
    Depth,
    Conditions,
    MinLeaf,
    Edit,
    EditTest,
    ForceFeature,
    DeriveFeature,
    SetMissingSide,
    OrderCategories,
    Override,
    OverrideDecision,
    Note,
    Veto,
    Vetoes,
    Prune,
    Lock,
    Beliefs,
    ReviewBeliefs,
    SetClassRates,
    Undo,
    Redo,
    Calibrate,
    CalibrateByPaper,
    Refine,
    RefineByPaper,
    AskQuestion,
    ReviewQuestions,
    TextTests,
    Label,
    NextFlag,
    Evaluate,
    Drift,
    Rules,
    Policy,
    AddRows,
    ExportLabels,
    Rows,
    TryCase,
    Diagram,
    Zoom,
    Search,
    Calls,
    Activity,
    History,
    Comments,
    SetAuthor,
    Approve,
    NextUnapproved,
    ApproveAll,
    Export,
    CopyForReview,
    Relocate,
    Model,
    Theme,
    StartScreen,
    Palette,
    Help,
    Quit,
}

/// A condition that must hold for a command to be enabled.
#[derive(Clone, Copy, PartialEq)]
pub enum Precondition {
    Writable,
    HasData,
    IsSplit,
    IsLeaf,
    Unlocked,
    HasJobs,
    NotGrowing,
    HasLabels,
    CanUndo,
    CanRedo,
}

pub struct CommandSpec {
    pub action: Action,
    /// Empty if the command is only in the palette.
    pub key: &'static str,
    pub name: &'static str,
    pub help: &'static str,
    pub preconditions: &'static [Precondition],
}

const fn define_command(
    action: Action,
    key: &'static str,
    name: &'static str,
    help: &'static str,
    preconditions: &'static [Precondition],
) -> CommandSpec {
    CommandSpec {
        action,
        key,
        name,
        help,
        preconditions,
    }
}

use Precondition::{
    CanRedo, CanUndo, HasData, HasJobs, HasLabels, IsLeaf, IsSplit, NotGrowing, Unlocked, Writable,
};

#[rustfmt::skip]
pub const COMMAND_GROUPS: &[(&str, &[CommandSpec])] = &[
    ("Grow", &[
        define_command(Action::Pause, "space", "pause", "Pause the work under way, or resume it", &[HasJobs]),
        define_command(Action::GrowLevel, "g", "grow", "Grow one more level here, or retry a failed node", &[Writable]),
        define_command(Action::GrowAll, "G", "grow all", "Grow this subtree until the tree reaches its size", &[Writable]),
        define_command(Action::Regrow, "R", "regrow", "Drop this subtree and grow it again", &[Writable]),
        define_command(Action::Steer, "s", "steer", "Tell the model what to ask first, or to avoid", &[Writable]),
        define_command(Action::StepMode, "S", "step mode", "Wait for your choice at each split", &[Writable]),
        define_command(Action::Stop, "X", "stop", "End the work under way, keeping what has grown", &[HasJobs]),
        define_command(Action::Size, "z", "size", "See AUC against size, and prune or regrow with the arrow keys", &[]),
        define_command(Action::Depth, "", "depth", "Set how deep the tree may grow, and trim what is deeper", &[Writable]),
        define_command(Action::Conditions, "", "conditions", "Prune or grow the tree to a number of conditions", &[Writable]),
        define_command(Action::TextTests, "", "speed or questions", "Choose between a fast tree and one of plain questions", &[Writable]),
        define_command(Action::ReviewQuestions, "Q", "proposed questions", "Review the better questions that the model has found", &[Writable]),
        define_command(Action::MinLeaf, "", "leaf size", "Set the fewest rows in a new leaf", &[Writable]),
    ]),
    ("Correct", &[
        define_command(Action::Edit, "e", "edit", "List the ways to change this node", &[Writable]),
        define_command(Action::EditTest, "C", "change the cut", "Move or add cuts, regroup categories or reword", &[Writable, IsSplit, Unlocked]),
        define_command(Action::ForceFeature, "f", "force a feature", "Split on a feature of your choice", &[Writable, Unlocked]),
        define_command(Action::DeriveFeature, "=", "derive a feature", "Add a ratio, a difference or another formula over columns", &[Writable]),
        define_command(Action::AskQuestion, "", "ask a question", "Split on a yes/no question of your own about a text", &[Writable, HasData, Unlocked, NotGrowing]),
        define_command(Action::SetMissingSide, "", "missing values", "Choose the branch that missing values take", &[Writable, IsSplit, Unlocked]),
        define_command(Action::OrderCategories, "", "order categories", "Put a feature's categories in order, or remove their order", &[Writable]),
        define_command(Action::Override, "o", "override", "Set this leaf's probability yourself", &[Writable, IsLeaf, Unlocked]),
        define_command(Action::OverrideDecision, "O", "decision", "Set this leaf's decision yourself", &[Writable, IsLeaf, Unlocked]),
        define_command(Action::Note, "N", "note", "Write a note on this node", &[Writable]),
        define_command(Action::Veto, "v", "veto", "Rule out this test or its feature", &[Writable]),
        define_command(Action::Vetoes, "V", "vetoes", "List the vetoes, and lift one", &[]),
        define_command(Action::Prune, "x", "prune", "Make this node a leaf", &[Writable, Unlocked]),
        define_command(Action::Lock, "L", "lock", "Keep every job away from this subtree, or unlock it", &[Writable]),
        define_command(Action::Beliefs, "b", "beliefs", "Read and correct the belief about each feature", &[]),
        define_command(Action::ReviewBeliefs, "y", "review beliefs", "Confirm or reverse the least sure directions, one key each", &[Writable]),
        define_command(Action::SetClassRates, "", "base rate", "Say how common each class is", &[Writable]),
        define_command(Action::Undo, "u", "undo", "Take back the last step", &[Writable, CanUndo]),
        define_command(Action::Redo, "U", "redo", "Do again what was undone", &[Writable, CanRedo]),
    ]),
    ("Use labels", &[
        define_command(Action::Calibrate, "c", "calibrate", "Fit this subtree's probabilities to the labels", &[Writable, HasData, HasLabels, NotGrowing]),
        define_command(Action::CalibrateByPaper, "", "calibrate as the paper does", "Use the published rule, at a rate you give", &[Writable, HasData, HasLabels, NotGrowing]),
        define_command(Action::Refine, "r", "refine", "Look for better tests for this subtree, and watch", &[Writable, HasData, HasLabels, NotGrowing]),
        define_command(Action::RefineByPaper, "", "refine as the paper does", "Use the published loop, which asks every row at every step", &[Writable, HasData, HasLabels, NotGrowing]),
        define_command(Action::Label, "i", "label cases", "Label the cases that would teach the most", &[Writable, HasData]),
        define_command(Action::NextFlag, "!", "next flag", "Go to where the labels contradict the model", &[]),
        define_command(Action::Evaluate, "m", "metrics", "See how well the tree does", &[]),
        define_command(Action::Drift, "", "drift", "Compare a file of new rows with the working rows", &[]),
        define_command(Action::Rules, "B", "rules", "Boil boosted trees down to a few rules; veto, edit or graft them", &[]),
        define_command(Action::Policy, "", "costs of errors", "Set decisions by costs or a wanted sensitivity", &[Writable]),
        define_command(Action::AddRows, "", "add labelled rows", "Add a second file of rows", &[Writable]),
        define_command(Action::ExportLabels, "", "export labels", "Save the labels given here as CSV", &[]),
    ]),
    ("Look", &[
        define_command(Action::Rows, "w", "rows", "See the rows that reach this node", &[HasData]),
        define_command(Action::TryCase, "t", "try a case", "Answer the questions of the tree or rules, and see the result", &[]),
        define_command(Action::Diagram, "d", "diagram", "Show or hide the top-down diagram", &[]),
        define_command(Action::Zoom, "+", "enlarge", "Fill the screen with the tree, then with the other pane", &[]),
        define_command(Action::Search, "/", "search", "Find a node by its test, rule or note", &[]),
        define_command(Action::Calls, "p", "prompts", "Read the prompts and replies behind this node", &[]),
        define_command(Action::Activity, "", "activity", "Read everything that has happened in this run", &[]),
        define_command(Action::History, "H", "history", "Play, compare or fork the session's past", &[]),
    ]),
    ("Sign", &[
        define_command(Action::Comments, "#", "comments", "Comment on this node, or answer and resolve; approvals stand", &[]),
        define_command(Action::SetAuthor, "", "your name", "Set the name on your edits and comments", &[]),
        define_command(Action::Approve, "a", "approve", "Approve this node and go to the next", &[Writable, NotGrowing]),
        define_command(Action::NextUnapproved, "n", "next unapproved", "Go to the next node that needs approval", &[]),
        define_command(Action::ApproveAll, "A", "approve tree", "See what a reviewer would find, then approve every node", &[Writable, NotGrowing]),
        define_command(Action::Export, "E", "export", "Save the tree for other people and programs", &[]),
        define_command(Action::CopyForReview, "", "copy for review", "Save the session without anything that quotes a row", &[]),
    ]),
    ("Session", &[
        define_command(Action::Relocate, "D", "data file", "Point to a data file that has moved or changed", &[]),
        define_command(Action::Model, "M", "model", "Choose or test the model", &[]),
        define_command(Action::Theme, "T", "theme", "Change the colours, or draw in ASCII", &[]),
        define_command(Action::StartScreen, "", "start screen", "Leave this session for another", &[]),
        define_command(Action::Palette, ":", "commands", "Search every command", &[]),
        define_command(Action::Help, "?", "help", "List the keys", &[]),
        define_command(Action::Quit, "q", "quit", "Leave; everything is already saved", &[]),
    ]),
];

/// Navigation keys and their help text. The views handle these directly.
pub const NAVIGATION_KEYS: &[(&str, &str)] = &[
    ("↑ ↓ k j", "Move up or down; Home, End, PgUp and PgDn jump"),
    (
        "← → h l",
        "Fold or go to the parent; unfold or go to a child",
    ),
    (
        "tab",
        "Switch between the tree and the node's proposed splits",
    ),
    ("enter", "Fold a node, or take the highlighted split"),
    ("esc", "Go back"),
];

pub fn iter_commands() -> impl Iterator<Item = &'static CommandSpec> {
    COMMAND_GROUPS.iter().flat_map(|(_, specs)| *specs)
}

/// Parses a key name as used in the command table and in footer hints.
pub fn parse_key_name(name: &str) -> Option<KeyCode> {
    match name {
        "space" => Some(KeyCode::Char(' ')),
        "enter" => Some(KeyCode::Enter),
        "tab" => Some(KeyCode::Tab),
        "esc" => Some(KeyCode::Esc),
        _ => name.parse().ok().map(KeyCode::Char),
    }
}

/// The contents of `docs/keys.md`.
pub fn render_keys_page() -> String {
    let mut page = String::from(
        "# Keys\n\n`?` shows this list, and `:` searches it. A command with no key is in the `:` palette.\n",
    );
    page += "The mouse selects, scrolls and presses the keys in the footer.\n\n## Move\n\n| key | what it does |\n| --- | --- |\n";
    page.extend(
        NAVIGATION_KEYS
            .iter()
            .map(|(keys, help)| format!("| `{keys}` | {help} |\n")),
    );
    for (group, specs) in COMMAND_GROUPS {
        page += &format!("\n## {group}\n\n| key | command | what it does |\n| --- | --- | --- |\n");
        for CommandSpec {
            key, name, help, ..
        } in *specs
        {
            let key = if key.is_empty() {
                String::new()
            } else {
                format!("`{key}` ")
            };
            page += &format!("| {key}| {name} | {help} |\n");
        }
    }
    page
}

impl Action {
    pub fn get_spec(self) -> &'static CommandSpec {
        iter_commands()
            .find(|spec| spec.action == self)
            .expect("every action is in the table")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_bindings_are_unique() {
        let keys: Vec<_> = iter_commands()
            .filter_map(|spec| parse_key_name(spec.key))
            .collect();
        let distinct: std::collections::HashSet<_> = keys.iter().collect();
        assert_eq!(
            distinct.len(),
            iter_commands().filter(|spec| !spec.key.is_empty()).count()
        );
        assert!("hjkl".chars().all(|c| !keys.contains(&KeyCode::Char(c))));
    }
}
