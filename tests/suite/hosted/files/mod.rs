//! The filesystem domain, on real temporary folders.

mod bounds;
mod changes;
mod undo;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use blastgate::{domains::filesystem::Filesystem, gate::*};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::{Rig, ended, recorded};
use crate::cluster::support::assert_has;

/// The scope `site`, beside a folder `outside`. It holds the gate's `.gate` and, through a link, its `gateway.yaml`.
struct Site {
    rig: Rig,
    root: PathBuf,
    folder: TempDir,
}

impl std::ops::Deref for Site {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Site {
    /// Each file holds its own path.
    fn with(files: &[&str]) -> Self {
        Self::under(&json!({}), files)
    }

    fn under(settings: &Value, files: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap().join("site");
        for path in ["../outside/keep", "etc/gate/.gate/records.db", "etc/real.yaml"].iter().chain(files) {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), path).unwrap();
        }
        std::os::unix::fs::symlink("real.yaml", root.join("etc/gateway.yaml")).unwrap();
        let config = json!({"scopes": {" Site": {"path": "site", "protected": ["*.DB", "vault/", "current/data/**"]}}});
        let own = ["etc/gate/.gate", "etc/gateway.yaml"].map(|path| root.join(path));
        let tools = Filesystem::new(&serde_json::from_value(config).unwrap(), folder.path(), &own).unwrap();
        // What runs an approved call knows of no scope, as in any other process.
        Self { rig: Rig::start(settings, Arc::new(tools), Arc::new(Filesystem::default())), root, folder }
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.root.join(path), content).unwrap();
    }

    fn get(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.root.join(path)).unwrap();
    }

    fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    /// Every path in the scope and beside it, with its mode and content.
    fn picture(&self) -> BTreeMap<PathBuf, String> {
        let (mut picture, mut folders) = (BTreeMap::new(), vec![self.folder.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let (path, metadata) = (entry.path(), entry.metadata().unwrap());
                let content = metadata.is_file().then(|| text::sha256_hex(&fs::read(&path).unwrap()));
                picture.insert(path.clone(), format!("{:o} {content:?} {:?}", metadata.mode(), path.read_link().ok()));
                folders.extend(metadata.is_dir().then_some(path));
            }
        }
        picture
    }
}
