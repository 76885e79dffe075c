//! The expected size and checksum of each file of a model, and the models whose files are pinned.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::quantise::{CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE, WEIGHTS_FILE};
use crate::{
    llm::{LlmError, Result},
    util::job_handle::JobHandle,
};

pub struct PinnedModel {
    pub repository: &'static str,
    pub revision: &'static str,
    /// The name, size in bytes and ETag of each file.
    pub files: [(&'static str, u64, &'static str); 4],
}

/// The first is the default model, and the third the default encoder.
#[rustfmt::skip]
pub const PINNED_MODELS: [PinnedModel; 3] = [
    PinnedModel {
        repository: "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        revision: "31b70e2e869a7173562077fd711b654946d38674",
        files: [
            (CONFIG_FILE, 908, "207e75b189e8d8b72a8966dddcce5502f653e5ba"),
            (TOKENIZER_FILE, 2_104_556, "f922b1797f0c88e71addc8393787831f2477a4bd"),
            (TOKENIZER_CONFIG_FILE, 3_764, "8c7b22013909450429303ed10be4398bd63f5457"),
            (WEIGHTS_FILE, 3_422_777_952, "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8"),
        ],
    },
    PinnedModel {
        repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
        revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        files: [
            (CONFIG_FILE, 861, "36293b6099200eb8aeb55ae2c01bca2ba46d80d0"),
            (TOKENIZER_FILE, 2_104_556, "f922b1797f0c88e71addc8393787831f2477a4bd"),
            (TOKENIZER_CONFIG_FILE, 3_764, "8c7b22013909450429303ed10be4398bd63f5457"),
            (WEIGHTS_FILE, 269_060_552, "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"),
        ],
    },
    PinnedModel {
        repository: "sentence-transformers/all-MiniLM-L6-v2",
        revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        files: [
            (CONFIG_FILE, 612, "72b987fd805cfa2b58c4c8c952b274a11bfd5a00"),
            (TOKENIZER_FILE, 466_247, "cb202bfe2e3c98645018a6d12f182a434c9d3e02"),
            (TOKENIZER_CONFIG_FILE, 350, "c79f2b6a0cea6f4b564fed1938984bace9d30ff0"),
            (WEIGHTS_FILE, 90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
        ],
    },
];

pub fn find_pinned_model(repository: &str) -> Option<&'static PinnedModel> {
    PINNED_MODELS
        .iter()
        .find(|model| model.repository == repository)
}

/// A hexadecimal digest, by what it is computed over.
#[derive(Clone, Debug, serde::Serialize)]
pub enum Checksum {
    Sha256(String),
    /// The git object id of the content.
    GitBlob(String),
    /// The git object id of the LFS pointer, which contains the content's SHA-256.
    GitLfsPointer(String),
    /// The server's ETag is not a digest, so only the size can be verified.
    Unavailable,
}

#[derive(Clone, Debug)]
pub struct ExpectedFile {
    pub name: String,
    pub size: u64,
    pub checksum: Checksum,
}

pub fn create_git_blob_hasher(size: u64) -> Sha1 {
    Sha1::new_with_prefix(format!("blob {size}\0"))
}

fn hash_file(mut hasher: impl Digest, path: &Path, handle: &JobHandle) -> Result<String> {
    let map_read_error = LlmError::map_io_error("read", path);
    let mut reader = BufReader::with_capacity(1 << 20, File::open(path).map_err(&map_read_error)?);
    loop {
        handle.checkpoint()?;
        let buffer = reader.fill_buf().map_err(&map_read_error)?;
        let byte_count = buffer.len();
        if byte_count == 0 {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(buffer);
        reader.consume(byte_count);
    }
}

impl ExpectedFile {
    /// The hub's ETag is the SHA-256 of an LFS file, and the git object id of any other.
    pub fn from_etag(name: &str, size: u64, etag: &str) -> ExpectedFile {
        let checksum = match etag.len() {
            64 => Checksum::Sha256(etag.into()),
            40 => Checksum::GitBlob(etag.into()),
            _ => Checksum::Unavailable,
        };
        ExpectedFile {
            name: name.into(),
            size,
            checksum,
        }
    }

    /// Returns whether a file exists at `path` with the expected size and checksum.
    pub fn verify_file(&self, path: &Path, handle: &JobHandle) -> Result<bool> {
        let size = self.size;
        if !path.metadata().is_ok_and(|metadata| metadata.len() == size) {
            return Ok(false);
        }
        Ok(match &self.checksum {
            Checksum::Sha256(expected) => hash_file(Sha256::new(), path, handle)? == *expected,
            Checksum::GitBlob(expected) => {
                hash_file(create_git_blob_hasher(size), path, handle)? == *expected
            }
            Checksum::GitLfsPointer(expected) => {
                let sha256 = hash_file(Sha256::new(), path, handle)?;
                compute_lfs_pointer_id(&sha256, size) == *expected
            }
            Checksum::Unavailable => true,
        })
    }
}

pub fn compute_lfs_pointer_id(sha256: &str, size: u64) -> String {
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{sha256}\nsize {size}\n");
    let hasher = create_git_blob_hasher(pointer.len() as u64);
    hex::encode(hasher.chain_update(pointer).finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_lfs_pointer_has_the_object_id_that_the_hub_lists() {
        let (_, size, sha256) = PINNED_MODELS[1].files[3];
        assert_eq!(
            compute_lfs_pointer_id(sha256, size),
            "2ef707371406f95f8aa91fb03a75f22f3c568299"
        );
    }
}
