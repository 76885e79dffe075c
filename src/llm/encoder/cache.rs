//! An in-memory and on-disk cache of embeddings, keyed by the hash of the text.
//!
//! The file is a sequence of records of one size: a key, then little-endian floats.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use super::operations::compute_similarity;
use crate::util::{directories::create_private_directory, sync::lock_ignoring_poison};

pub type Embedding = Arc<[f32]>;

const KEY_BYTES: usize = 16;
/// The cache is emptied when it exceeds this many entries: about 200 MB for the default encoder.
const MAX_ENTRY_COUNT: usize = 1 << 17;

type Entries = HashMap<[u8; KEY_BYTES], Embedding>;

pub struct EmbeddingCache {
    path: Option<PathBuf>,
    /// `None` until the file has been read.
    entries: Mutex<Option<Entries>>,
}

fn compute_key(text: &str) -> [u8; KEY_BYTES] {
    let digest = Sha256::digest(text);
    std::array::from_fn(|index| digest[index])
}

fn get_record_size(dimension: usize) -> usize {
    KEY_BYTES + dimension * size_of::<f32>()
}

/// Skips each record that is not a unit vector, as after a crash during a write.
fn read_entries(path: &Path, dimension: usize) -> Entries {
    let bytes = fs::read(path).unwrap_or_default();
    let parse_record = |record: &[u8]| {
        let (key, values) = record.split_first_chunk::<KEY_BYTES>()?;
        let values = values.as_chunks().0.iter();
        let embedding: Embedding = values.map(|value| f32::from_le_bytes(*value)).collect();
        ((compute_similarity(&embedding, &embedding) - 1.0).abs() < 1e-4)
            .then_some((*key, embedding))
    };
    bytes
        .chunks_exact(get_record_size(dimension))
        .filter_map(parse_record)
        .collect()
}

fn append_records(path: &Path, records: &[u8], record_size: usize) -> io::Result<()> {
    create_private_directory(path.parent().unwrap_or(path))?;
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    file.lock()?;
    let record_count = file.metadata()?.len() / record_size as u64;
    let is_full = record_count > MAX_ENTRY_COUNT as u64;
    // This also removes a partial last record, which would misalign those after it.
    file.set_len(if is_full {
        0
    } else {
        record_count * record_size as u64
    })?;
    file.write_all(records)
}

impl EmbeddingCache {
    pub fn new(path: Option<PathBuf>) -> EmbeddingCache {
        EmbeddingCache {
            path,
            entries: Mutex::default(),
        }
    }

    pub fn get(&self, text: &str, dimension: usize) -> Option<Embedding> {
        let read_file = || {
            let path = self.path.as_ref();
            path.map(|path| read_entries(path, dimension))
                .unwrap_or_default()
        };
        lock_ignoring_poison(&self.entries)
            .get_or_insert_with(read_file)
            .get(&compute_key(text))
            .cloned()
    }

    pub fn insert(&self, texts: &[&str], embeddings: &[Embedding]) {
        let mut entries = lock_ignoring_poison(&self.entries);
        let entries = entries.get_or_insert_default();
        if entries.len() > MAX_ENTRY_COUNT {
            entries.clear();
        }
        let mut records = vec![];
        for (text, embedding) in texts.iter().zip(embeddings) {
            let key = compute_key(text);
            records.extend(key);
            records.extend(embedding.iter().flat_map(|value| value.to_le_bytes()));
            entries.insert(key, embedding.clone());
        }
        if let (Some(path), Some(embedding)) = (&self.path, embeddings.first()) {
            // A failed cache write only causes a later cache miss, so it is ignored.
            let _ = append_records(path, &records, get_record_size(embedding.len()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_survives_a_partial_record() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("cache");
        let open_cache = || EmbeddingCache::new(Some(path.clone()));
        let (first, second): (Embedding, Embedding) = ([0.6, 0.8].into(), [0.0, 1.0].into());
        open_cache().insert(&["first", "torn"], &[first.clone(), second.clone()]);
        let file = OpenOptions::new().write(true).open(&path).unwrap();
        file.set_len(2 * get_record_size(2) as u64 - 3).unwrap();
        open_cache().insert(&["second"], std::slice::from_ref(&second));

        let cache = open_cache();
        assert_eq!(
            ["first", "torn", "second"].map(|text| cache.get(text, 2)),
            [Some(first), None, Some(second)]
        );
    }
}
