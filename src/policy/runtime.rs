//! The process's one wasmtime engine, and the clock behind its deadlines.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::{Cache, CacheConfig, Config, Engine, Store};

use super::LoadError;

/// A deadline is late by at most this much.
const TICK: Duration = Duration::from_millis(20);

static RUNTIME: LazyLock<Result<Runtime, LoadError>> = LazyLock::new(Runtime::start);
static RUNNING: AtomicUsize = AtomicUsize::new(0);
static CACHE: OnceLock<PathBuf> = OnceLock::new();

/// Keeps compiled code in `dir` from one process to the next. It counts only before the first module is compiled.
///
/// Whoever can write to `dir` can run code in this process.
pub fn cache_in(dir: &Path) {
    CACHE.get_or_init(|| dir.into());
}

pub(super) struct Runtime {
    pub engine: Engine,
    ticker: Thread,
}

impl Runtime {
    pub fn get() -> Result<&'static Self, LoadError> {
        RUNTIME.as_ref().map_err(Clone::clone)
    }

    fn start() -> Result<Self, LoadError> {
        let mut config = Config::new();
        config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
        if let Some(dir) = CACHE.get() {
            let mut cache = CacheConfig::new();
            // Packing a much-used module tighter would hold up the exit of a short-lived process, or be cut short by it.
            cache.with_directory(dir).with_optimized_compression_usage_counter_threshold(u64::MAX);
            config.cache(Some(Cache::new(cache).map_err(|e| LoadError::Runtime(format!("{e:#}")))?));
        }
        let engine = Engine::new(&config).map_err(|e| LoadError::Runtime(format!("{e:#}")))?;
        let ticked = engine.clone();
        // A thread of its own, since a runaway policy may be blocking every async worker.
        let ticker = thread::Builder::new()
            .name("policy-clock".into())
            .spawn(move || tick(&ticked))
            .map_err(|e| LoadError::Runtime(e.to_string()))?;
        Ok(Self { engine, ticker: ticker.thread().clone() })
    }

    /// Interrupts the guest in `store` after `limit`, for as long as the result is held.
    pub fn deadline<T>(&self, store: &mut Store<T>, limit: Duration) -> Deadline {
        // One more, because the first tick may be about to fall.
        store.set_epoch_deadline((limit.as_millis() / TICK.as_millis()) as u64 + 1);
        if RUNNING.fetch_add(1, Ordering::SeqCst) == 0 {
            self.ticker.unpark();
        }
        Deadline(())
    }
}

/// Keeps the clock ticking.
#[must_use]
pub(super) struct Deadline(());

impl Drop for Deadline {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Ordering::SeqCst);
    }
}

/// An idle gate never wakes this thread, and a busy one finds it awake, so makes no system call.
fn tick(engine: &Engine) {
    loop {
        if RUNNING.load(Ordering::SeqCst) == 0 {
            thread::park();
        }
        thread::sleep(TICK);
        engine.increment_epoch();
    }
}
