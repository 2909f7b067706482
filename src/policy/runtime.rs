//! The process's one wasmtime engine, and the clock behind its deadlines.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Cache, CacheConfig, Config, Engine, Store, UpdateDeadline};

use super::LoadError;

/// How often a running guest looks at the clock.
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

    /// Interrupts the guest in `store` once it has used `limit` of processor time, for as long as the result is held.
    /// Time spent waiting for a core does not count, or a busy machine would change verdicts.
    pub fn deadline<T>(&self, store: &mut Store<T>, limit: Duration) -> Deadline {
        let started = clock_gettime(ClockId::ThreadCPUTime);
        store.epoch_deadline_callback(move |_| {
            let used = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime) - started)?;
            Ok(if used < limit { UpdateDeadline::Continue(1) } else { UpdateDeadline::Interrupt })
        });
        store.set_epoch_deadline(1);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// `(module (func (export "f")))`
    const RETURNS_AT_ONCE: &[u8] =
        b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x07\x05\x01\x01f\0\0\x0a\x04\x01\x02\0\x0b";

    #[test]
    fn a_guest_is_not_charged_for_time_off_the_processor() {
        let runtime = Runtime::get().unwrap();
        let module = wasmtime::Module::from_binary(&runtime.engine, RETURNS_AT_ONCE).unwrap();
        let mut store = Store::new(&runtime.engine, ());
        let instance = wasmtime::Instance::new(&mut store, &module, &[]).unwrap();
        let function = instance.get_typed_func::<(), ()>(&mut store, "f").unwrap();

        let _deadline = runtime.deadline(&mut store, crate::policy::TIME_LIMIT);
        for _ in 0..3 {
            thread::sleep(2 * crate::policy::TIME_LIMIT);
            function.call(&mut store, ()).unwrap();
        }
    }
}
