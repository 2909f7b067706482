//! The domains that a laptop's own processes act in.

use std::sync::Arc;

use crate::{domains::filesystem::Filesystem, engine::undo::Reverser, host::Replayable, local::Home};

/// The domains whose approved acts any process of this home can run.
pub fn replayable(_home: &Home) -> Vec<Arc<dyn Replayable>> {
    vec![Arc::new(Filesystem::default())]
}

/// The domains whose entries `undo` can take back.
pub fn reversers(_home: &Home) -> Vec<Arc<dyn Reverser>> {
    vec![Arc::new(Filesystem::default())]
}
