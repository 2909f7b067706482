//! Takes the module and its data out of what `opa build` writes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read};

use serde_json::value::RawValue;

use super::LoadError;
use crate::gate::text::inert;

/// Bounds the time spent compiling. A module with every native built-in is under 1 MiB.
const MAX_FILE: usize = 8 << 20;
const MAX_UNPACKED: usize = 16 << 20;

const WASM_MAGIC: &[u8] = b"\0asm";
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// The top-level documents under `data`, unparsed so that numbers keep every digit.
pub(super) type Data = BTreeMap<String, Box<RawValue>>;

pub(super) struct Bundle<'a> {
    pub wasm: Cow<'a, [u8]>,
    pub data: Data,
}

/// Reads a bundle, or a bare module as a bundle without data.
pub(super) fn open(bytes: &[u8]) -> Result<Bundle<'_>, LoadError> {
    if bytes.len() > MAX_FILE {
        return Err(LoadError::TooLarge { what: "policy file", limit: MAX_FILE });
    }
    if bytes.starts_with(WASM_MAGIC) {
        return Ok(Bundle { wasm: bytes.into(), data: Data::new() });
    }
    if !bytes.starts_with(GZIP_MAGIC) {
        return Err(LoadError::UnknownFormat);
    }
    let damaged = |error: io::Error| LoadError::Bundle(inert(&error.to_string(), 300).into());
    let mut archive = Vec::new();
    flate2::read::GzDecoder::new(bytes).take(MAX_UNPACKED as u64 + 1).read_to_end(&mut archive).map_err(damaged)?;
    if archive.len() > MAX_UNPACKED {
        return Err(LoadError::TooLarge { what: "unpacked bundle", limit: MAX_UNPACKED });
    }
    let wasm = member(&archive, "policy.wasm")
        .map_err(damaged)?
        .ok_or_else(|| LoadError::Bundle("it holds no policy.wasm: build it with `-t wasm`".into()))?;
    // `opa build` merges every data file into this one.
    let data = match member(&archive, "data.json").map_err(damaged)? {
        Some(json) => serde_json::from_slice(&json)
            .map_err(|e| LoadError::Bundle(format!("data.json is not a JSON object: {e}")))?,
        None => Data::new(),
    };
    Ok(Bundle { wasm: wasm.into(), data })
}

fn member(archive: &[u8], name: &str) -> io::Result<Option<Vec<u8>>> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        let path = entry.path()?;
        if path.to_string_lossy().trim_start_matches("./").trim_start_matches('/') == name {
            // A sparse member would be larger than the archive that was measured.
            if !entry.header().entry_type().is_file() {
                return Err(io::Error::other(format!("{name} is not a plain file")));
            }
            let mut content = Vec::new();
            entry.take(MAX_UNPACKED as u64).read_to_end(&mut content)?;
            return Ok(Some(content));
        }
    }
    Ok(None)
}
