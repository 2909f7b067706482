//! A compiled policy module.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde_json::value::{RawValue, to_raw_value};

use super::bundle::{self, Data};
use super::instance::Instance;
use super::runtime::Runtime;
use super::{LoadError, sha256};
use crate::gate::text::inert;

/// Compiled code that is known to start and to need nothing that we lack. Cheap to clone.
#[derive(Clone)]
pub struct Module(Arc<Compiled>);

struct Compiled {
    code: wasmtime::Module,
    data: Data,
    hash: String,
}

impl Module {
    /// Compiles a `.wasm` file or a `.tar.gz` bundle from `opa build -t wasm`.
    ///
    /// This takes a good part of a second: keep it off the threads that serve requests.
    pub fn compile(bytes: &[u8]) -> Result<Self, LoadError> {
        let bundle = bundle::open(bytes)?;
        let code = wasmtime::Module::from_binary(&Runtime::get()?.engine, &bundle.wasm)
            .map_err(|error| LoadError::Wasm(inert(&error.root_cause().to_string(), 300).into()))?;
        // Only a running instance can list its built-ins and entrypoints.
        Instance::start(&code, b"{}")?;
        Ok(Self(Arc::new(Compiled { code, data: bundle.data, hash: sha256(bytes) })))
    }

    /// The default policy, compiled on first use.
    pub fn embedded() -> Result<Self, LoadError> {
        static DEFAULT: LazyLock<Result<Module, LoadError>> =
            LazyLock::new(|| Module::compile(include_bytes!("../../policy/default.wasm")));
        DEFAULT.clone()
    }

    /// The SHA-256 of the file that was compiled, as `sha256sum` prints it.
    pub fn hash(&self) -> &str {
        &self.0.hash
    }

    pub(super) fn code(&self) -> &wasmtime::Module {
        &self.0.code
    }

    /// The whole `data` document, as JSON.
    pub(super) fn data_with(&self, settings: &serde_json::Value) -> Result<Vec<u8>, LoadError> {
        let unwritable = |error: serde_json::Error| LoadError::Runtime(error.to_string());
        let settings = to_raw_value(settings).map_err(unwritable)?;
        let mut data: BTreeMap<&str, &RawValue> =
            self.0.data.iter().map(|(key, value)| (key.as_str(), &**value)).collect();
        data.insert("settings", &settings);
        serde_json::to_vec(&data).map_err(unwritable)
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Module").field(&self.0.hash).finish()
    }
}
