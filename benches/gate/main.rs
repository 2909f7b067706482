//! Times the installed gate through the interfaces that its users call. Run it with `make bench`.
//!
//! Arguments name the parts to run. With none, all of them run. `BENCH_SEED` chooses other inputs.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a benchmark fails by panicking")]

mod assess;
#[path = "../../tests/suite/cluster/page/browser.rs"]
mod browser;
mod bystanders;
mod cluster;
mod commands;
mod decisions;
mod files;
mod fleet;
mod floor;
mod hook;
mod ledger;
mod load;
mod mcp;
mod measure;
mod memory;
mod objects;
mod opa;
mod page;
mod slack;
mod stand_in;
mod stored;
mod writes;

use cluster::Cluster;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    floor::serve_if_asked().await;
    let parts: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if parts == [mcp::AS_SERVER] {
        return mcp::serve();
    }
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|named| named == part);
    if wanted("assess") {
        assess::run();
    }
    if wanted("files") {
        files::run().await;
    }
    if wanted("mcp") {
        mcp::run();
    }
    if wanted("hook") {
        hook::run().await;
    }
    let cluster = Cluster::prepare().await;
    if wanted("decisions") {
        decisions::run(&cluster).await;
    }
    if wanted("bystanders") {
        bystanders::run(&cluster).await;
    }
    if wanted("writes") {
        writes::run(&cluster).await;
    }
    if wanted("commands") {
        commands::run(&cluster).await;
    }
    if wanted("ledger") {
        ledger::run(&cluster).await;
    }
    if wanted("page") {
        page::run(&cluster).await;
    }
    if wanted("slack") {
        slack::run(&cluster).await;
    }
    // Last, since it fills the cluster.
    if wanted("memory") {
        memory::run(&cluster).await;
    }
}
