//! Which paths are off limits, however they are spelled.

use std::path::{Component, Path, PathBuf};

use super::{Place, among};

/// The matches that `blastgate scan` is to let pass.
pub const ALLOW_FILE: &str = ".blastgate-allow";
const MOST_LINKS: usize = 16;

/// The last component, in lower case since many file systems ignore case.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// `.env`, `.env.local` and `prod.env`, but not `.env.example` and its like.
pub fn is_env_name(name: &str) -> bool {
    let is_public = |part| among(part, "example examples sample template tmpl tpl dist defaults schema md ts js");
    (name == ".env"
        || [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start))
        || name.ends_with(".env"))
        && !name.split(['.', '-', '_']).any(is_public)
}

/// `path` without `.` and `..`.
pub(super) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(tidy.pop()),
            Component::CurDir => {}
            other => tidy.push(other),
        }
    }
    tidy
}

/// Where `path` leads through symbolic links, whether or not anything is there yet.
pub(super) fn real(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { break };
        path.pop();
        path.push(target);
    }
    let resolved = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
    tidy(&path.ancestors().find_map(resolved).unwrap_or_else(|| path.clone()))
}

/// The MCP gateway's accepted definitions, or the configuration that they lie beside.
fn is_gateway_file(path: &Path, name: &str) -> bool {
    let is_config = |name: &str| name.contains("mcp") && (name.ends_with(".yaml") || name.ends_with(".yml"));
    name.strip_suffix(".lock").is_some_and(is_config) || (is_config(name) && path.with_added_extension("lock").exists())
}

/// The files that keep the gate in force, by their real paths.
pub(super) struct Guards {
    pub gate_home: PathBuf,
    pub project: PathBuf,
    files: Vec<PathBuf>,
}

impl Guards {
    pub fn of(place: &Place<'_>) -> Self {
        let user = std::env::var_os("CLAUDE_CONFIG_DIR").map_or_else(|| place.user_home.join(".claude"), PathBuf::from);
        let project = place.project.join(".claude");
        let settings = [user.join("settings.json"), project.join("settings.json"), project.join("settings.local.json")];
        let gateway = std::env::var_os("BLASTGATE_MCP_CONFIG").map(|config| place.project.join(config));
        let gateway = gateway.into_iter().flat_map(|config| [config.with_added_extension("lock"), config]);
        let files =
            settings.into_iter().chain(gateway).chain(std::env::current_exe()).map(|file| real(&file)).collect();
        Self { gate_home: real(&place.gate_home), project: real(&place.project), files }
    }

    /// Whether changing `path` could switch a check off.
    pub fn keeps_hook_in_force(&self, path: &Path) -> bool {
        let (name, folder) = (name_of(path), path.parent().map(name_of).unwrap_or_default());
        among(&name, ".claude managed-settings.json managed-settings.d")
            || name == ALLOW_FILE
            || is_gateway_file(path, &name)
            || folder == "managed-settings.d"
            || (folder == ".claude" && among(&name, "settings.json settings.local.json"))
            || self.files.iter().any(|file| file == path)
    }

    /// The name that people and rules know a real path by: relative, if it is inside the project.
    pub fn short(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.project).ok().filter(|rest| !rest.as_os_str().is_empty());
        inside.unwrap_or(path).to_string_lossy().into_owned()
    }
}
