//! Content hashes that name cached replies and model files. Sessions store them.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The first 128 bits of the SHA-256 of `content` as JSON, in hex.
pub fn compute_cache_key(content: impl Serialize) -> String {
    let bytes = serde_json::to_vec(&content).expect("keys are made of strings, numbers and JSON");
    hex::encode(&Sha256::digest(bytes)[..16])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_is_a_prefix_of_the_sha256_of_the_json() {
        // printf '["a",1]' | sha256sum
        assert_eq!(
            compute_cache_key(("a", 1)),
            "135f17a475a61afdeeaf3759ad2e45ad"
        );
    }
}
