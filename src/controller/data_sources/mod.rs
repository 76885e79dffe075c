//! A session's data files: locating them, detecting changes, and adding or replacing one.

mod change;
mod load;
mod recovery;
mod transfer;

pub(super) use change::{add_data_file, build_recount_events, replace_data_file};
pub(super) use load::{
    build_learner, get_search_paths, install_loaded_data, needs_reload, relocate_data_file,
    start_data_load,
};
