//! Rebuilds the crate when a compiled-in file changes, which `include_dir!` cannot notice by itself.

fn main() {
    for directory in ["prompts", "sessions", "themes"] {
        println!("cargo::rerun-if-changed={directory}");
    }
}
