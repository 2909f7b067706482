//! What the cluster tests share.

mod inbox;
mod kubelet;
mod shell;
mod turn;
mod world;

use std::time::{Duration, Instant};

pub use inbox::Inbox;
pub use shell::{Person, Ran, cluster_sh, on_loopback, workload_image};
pub use world::{World, deployment, parked_as};

/// Generous, because two busy cores run the whole cluster. It also outlasts the wait for a write to land.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(20));
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(pause);
        pause = Duration::from_secs(1).min(2 * pause);
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// What `webhook` or `controller` serves at /metrics.
pub fn metrics(component: &str) -> String {
    let server = cluster_sh(&["ops-url", component]);
    Person::admin().kubectl(&format!("--kubeconfig=/dev/null --server {} get --raw /metrics", server.trim())).ok()
}
