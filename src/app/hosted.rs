//! The domains that a laptop's own processes act in.

use std::{path::Path, sync::Arc};

use crate::{
    domains::filesystem::Filesystem,
    engine::{Records, undo::Reverser},
    host::Replayable,
    local::Home,
    mcp,
};

/// The domains whose approved acts any process of this home can run.
pub fn replayable(_home: &Home) -> Vec<Arc<dyn Replayable>> {
    vec![Arc::new(Filesystem::default())]
}

/// The domains whose entries `undo` can take back.
pub fn reversers(home: &Home) -> Vec<Arc<dyn Reverser>> {
    vec![Arc::new(Filesystem::default()), servers(home.dir(), &home.records())]
}

/// The servers behind a cluster's gateway are reached from here, with the person's own credentials.
pub fn cluster_reversers(records: &Records) -> Vec<Arc<dyn Reverser>> {
    vec![servers(&Home::locate(None).unwrap_or_default(), records)]
}

fn servers(home: &Path, records: &Records) -> Arc<dyn Reverser> {
    Arc::new(mcp::Config::reverser(mcp::Config::locate(None, home), records.vault.clone()))
}
