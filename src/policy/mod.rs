//! Runs Rego that `opa build` has compiled to WebAssembly.
//!
//! A [`Module`] is checked, compiled code. A [`Policy`] is a module with its settings, and answers
//! synchronously under a time and a memory limit. It can reach nothing but its input, its data and
//! the [`BUILTINS`].

mod builtins;
mod bundle;
mod error;
mod imports;
mod instance;
mod module;
mod runtime;
mod term;

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use builtins::BUILTINS;
pub use error::{EvalError, LoadError};
use instance::Instance;
pub use module::Module;
pub use runtime::cache_in;

/// The rule that a module must export, as `opa build -e` names it.
pub const ENTRYPOINT: &str = "blastgate/decision";
/// How much processor time one evaluation may use.
pub const TIME_LIMIT: Duration = Duration::from_millis(100);
/// How many bytes one instance may hold, its data and input included.
pub const MEMORY_LIMIT: usize = 64 << 20;

/// Evaluation never waits, so only a burst needs more instances than there are cores.
const MAX_IDLE: usize = 16;

/// A module and its settings, ready to evaluate from any number of threads.
pub struct Policy {
    module: Module,
    data: Vec<u8>,
    hash: String,
    #[allow(clippy::vec_box, reason = "an instance is moved out and back for every evaluation")]
    idle: Mutex<Vec<Box<Instance>>>,
}

impl Policy {
    /// Gives `module` its `data.settings`, replacing any that its bundle holds.
    pub fn new(module: Module, settings: &serde_json::Value) -> Result<Self, LoadError> {
        let data = module.data_with(settings)?;
        let first = Instance::start(module.code(), &data)?;
        Ok(Self {
            hash: sha256(format!("{}\n{settings}", module.hash()).as_bytes()),
            idle: Mutex::new(vec![Box::new(first)]),
            module,
            data,
        })
    }

    /// A SHA-256, in hex, that changes when the module or the settings do.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The module, to pair with other settings without compiling it again.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The value of [`ENTRYPOINT`] for `input`, or `None` where it is undefined.
    ///
    /// `now` is what `time.now_ns` returns, so a recorded decision can be reproduced.
    pub fn evaluate<T: DeserializeOwned>(
        &self,
        input: &impl Serialize,
        now: Timestamp,
    ) -> Result<Option<T>, EvalError> {
        let idle = self.idle.lock().pop();
        let mut instance = match idle {
            Some(instance) => instance,
            None => Box::new(Instance::start(self.module.code(), &self.data)?),
        };
        let result = instance.evaluate(input, now);
        // A trap leaves the guest's stack and allocator wherever they were.
        if result.is_ok() && !instance.is_bloated() {
            let mut idle = self.idle.lock();
            if idle.len() < MAX_IDLE {
                idle.push(instance);
            }
        }
        result
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Policy").field(&self.hash).finish()
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests;
