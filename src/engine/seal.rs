//! Puts a payload or a reverse where it is safe and fits: in the entry, or in the vault.

use std::io::{Read, Write};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;

use super::{Material, StoreError};
use crate::gate::{Proposal, Sealed, text::short_code};

/// Up to this size a document stays readable in its entry.
const PLAIN: usize = 4 << 10;
/// Past this size, once compressed, it would crowd the entry.
const INLINE: usize = 128 << 10;
/// A Kubernetes Secret holds 1 MiB.
const CHUNK: usize = 900 << 10;
const LARGEST: u64 = 32 << 20;

/// Holds what no record may: secret data, and documents that are too large.
#[async_trait]
pub trait Vault: Send + Sync {
    async fn put(&self, entry: &str, item: &str, bytes: &[u8]) -> Result<(), StoreError>;
    async fn get(&self, item: &str) -> Result<Vec<u8>, StoreError>;
    /// Every item, with the entry that it belongs to and when it was put.
    async fn items(&self) -> Result<Vec<(String, String, jiff::Timestamp)>, StoreError>;
    async fn remove(&self, item: &str) -> Result<(), StoreError>;
}

fn unreadable(error: impl std::fmt::Display) -> StoreError {
    StoreError::Failed(format!("a stored payload is unreadable: {error}"))
}

impl dyn Vault {
    /// Replaces the proposal's payload and reverse.
    pub(super) async fn attach(
        &self,
        id: &str,
        proposal: &mut Proposal,
        material: Material,
        now: jiff::Timestamp,
    ) -> Result<(), StoreError> {
        // The time keeps a readmission's items apart from the first ones.
        let stem = format!("{id}-{}", short_code(&now.to_string(), 6));
        let (payload, reverse) = tokio::try_join!(
            self.seal(id, format!("{stem}-p"), &material.payload, material.secret),
            self.seal(id, format!("{stem}-r"), &material.reverse, material.secret),
        )?;
        (proposal.payload, proposal.reverse) = (Some(payload), Some(reverse));
        Ok(())
    }

    async fn seal(&self, entry: &str, stem: String, document: &Value, secret: bool) -> Result<Sealed, StoreError> {
        let json = serde_json::to_string(document).map_err(unreadable)?;
        if !secret && json.len() <= PLAIN {
            return Ok(Sealed { json: Some(json), ..Sealed::default() });
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        let packed = encoder.write_all(json.as_bytes()).and_then(|()| encoder.finish()).map_err(unreadable)?;
        if !secret && packed.len() <= INLINE {
            return Ok(Sealed { gzip: Some(BASE64_STANDARD.encode(packed)), ..Sealed::default() });
        }
        let mut secrets = Vec::new();
        for (n, chunk) in packed.chunks(CHUNK).enumerate() {
            let item = format!("{stem}{n}");
            self.put(entry, &item, chunk).await?;
            secrets.push(item);
        }
        Ok(Sealed { secrets, ..Sealed::default() })
    }

    pub async fn unseal(&self, sealed: &Sealed) -> Result<Value, StoreError> {
        if let Some(json) = &sealed.json {
            return serde_json::from_str(json).map_err(unreadable);
        }
        let mut packed = BASE64_STANDARD.decode(sealed.gzip.as_deref().unwrap_or_default()).map_err(unreadable)?;
        for item in &sealed.secrets {
            packed.extend(self.get(item).await?);
        }
        let mut json = Vec::new();
        GzDecoder::new(&packed[..]).take(LARGEST).read_to_end(&mut json).map_err(unreadable)?;
        serde_json::from_slice(&json).map_err(unreadable)
    }
}
