//! An in-memory and on-disk cache of accepted replies.
//!
//! Each entry is a separate file that is written atomically, so processes need no lock.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::{
    llm::LlmReply,
    util::{atomic_file::write_private_file, sync::lock_ignoring_poison},
};

pub struct ReplyCache {
    memory: Mutex<HashMap<String, LlmReply>>,
    directory: Option<PathBuf>,
}

impl ReplyCache {
    pub fn new(directory: Option<PathBuf>) -> ReplyCache {
        ReplyCache {
            memory: Mutex::default(),
            directory,
        }
    }

    pub fn get(&self, key: &str) -> Option<LlmReply> {
        let in_memory = lock_ignoring_poison(&self.memory).get(key).cloned();
        in_memory.or_else(|| {
            serde_json::from_slice(&std::fs::read(self.get_entry_path(key)?).ok()?).ok()
        })
    }

    /// Does not write to disk, so replies from an untrusted session file cannot affect other
    /// sessions.
    pub fn insert_in_memory(&self, key: &str, reply: &LlmReply) {
        if reply.is_usable() {
            lock_ignoring_poison(&self.memory).insert(key.into(), reply.clone());
        }
    }

    pub fn insert(&self, key: &str, reply: &LlmReply) {
        self.insert_in_memory(key, reply);
        if reply.is_usable()
            && let (Some(path), Ok(bytes)) = (self.get_entry_path(key), serde_json::to_vec(reply))
        {
            // A failed cache write only causes a later cache miss, so it is ignored.
            let _ = write_private_file(&path, &bytes, true);
        }
    }

    fn get_entry_path(&self, key: &str) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(&key[..2]).join(&key[2..]))
    }
}
