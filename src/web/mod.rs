//! `blastgate ui`: a page on loopback that acts with the person's own rights.
//!
//! The server follows the records and keeps a summary of each. The browser asks it for one view at a time.

mod access;
mod api;
mod assets;
mod board;
mod controls;
mod detail;
mod feed;
mod history;
mod undo;

use std::{io::Write, net::Ipv4Addr, sync::Arc};

use crate::{
    engine::{Records, undo::Reverser},
    ops,
    store::person::Person,
};

#[derive(clap::Args, Debug)]
pub struct Options {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

/// A gate, as one person reaches it.
pub struct Backend {
    /// What the page calls this gate.
    pub place: String,
    pub username: String,
    pub records: Records,
    pub person: Arc<dyn Person>,
    pub reversers: Vec<Arc<dyn Reverser>>,
}

pub async fn run(options: Options, backend: Backend) -> anyhow::Result<()> {
    let listener = ops::listen((Ipv4Addr::LOCALHOST, options.port).into()).await?;
    let (username, place) = (&backend.username, &backend.place);
    let greeting = format!("Acting as {username} on {place}. Open the link; each works once. Ctrl-C stops the page.");
    eprintln!("{}", crate::gate::text::inert(&greeting, 500));

    let access = Arc::new(access::Access::new(listener.local_addr()?)?);
    writeln!(std::io::stdout(), "{}", access.link())?;
    let page = Arc::new(api::Page::start(backend));
    tokio::select! {
        served = axum::serve(listener, api::routes(page.clone(), access)) => served?,
        stopped = ops::stop_requested() => stopped?,
    }
    page.undo.wind_up().await;
    Ok(())
}
