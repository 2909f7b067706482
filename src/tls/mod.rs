//! The one TLS provider, for servers and clients alike.

mod server;

use std::sync::Arc;

pub use server::{certified, serve, server_config};

#[allow(deprecated, reason = "ring is the Kubernetes client's provider too, and needs no C toolchain beyond cc")]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
