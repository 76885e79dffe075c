//! Stores 48-bit row keys as one Base64 string, six little-endian bytes to a key.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serializer, de::Error};

const KEY_BYTES: usize = 6;

pub fn serialize<S: Serializer>(keys: &[u64], serializer: S) -> Result<S::Ok, S::Error> {
    let mut bytes = Vec::with_capacity(KEY_BYTES * keys.len());
    for key in keys {
        bytes.extend_from_slice(&key.to_le_bytes()[..KEY_BYTES]);
    }
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u64>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let bytes = BASE64_STANDARD.decode(text).map_err(D::Error::custom)?;
    let (keys, []) = bytes.as_chunks::<KEY_BYTES>() else {
        return Err(D::Error::invalid_length(
            bytes.len(),
            &"a multiple of 6 bytes",
        ));
    };
    let unpack_key =
        |&[a, b, c, d, e, f]: &[u8; KEY_BYTES]| u64::from_le_bytes([a, b, c, d, e, f, 0, 0]);
    Ok(keys.iter().map(unpack_key).collect())
}
