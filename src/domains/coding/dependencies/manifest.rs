//! Reads the dependencies that a manifest declares. Those on local paths are left out.

use std::path::Path;

use serde_json::Value;

use super::{Dependency, Ecosystem, Source};
use crate::domains::coding::paths::name_of;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manifest {
    Cargo,
    PackageJson,
    /// `pyproject.toml` or a `Pipfile`.
    PythonProject,
    Requirements,
}

impl Manifest {
    pub fn at(path: &Path) -> Option<Self> {
        let (name, folder) = (name_of(path), path.parent().map(name_of).unwrap_or_default());
        let lists_requirements = |stem: &str| {
            folder == "requirements"
                || stem.split(['-', '_', '.']).any(|word| ["requirements", "constraints"].contains(&word))
        };
        match (name.as_str(), name.rsplit_once('.')) {
            ("cargo.toml", _) => Some(Self::Cargo),
            ("package.json", _) => Some(Self::PackageJson),
            ("pyproject.toml" | "pipfile", _) => Some(Self::PythonProject),
            (_, Some((stem, "txt" | "in"))) if lists_requirements(stem) => Some(Self::Requirements),
            _ => None,
        }
    }

    /// An error never quotes the text, which may hold a secret.
    pub fn read(self, text: &str) -> Result<Vec<Dependency>, String> {
        let text = text.trim_start_matches('\u{feff}');
        let toml =
            || toml::from_str::<Value>(text).map_err(|error| format!("it is not valid TOML: {}", error.message()));
        Ok(match self {
            Self::Cargo => cargo(&toml()?),
            Self::PackageJson => {
                npm(&serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?)
            }
            Self::PythonProject => python_project(&toml()?),
            Self::Requirements => requirements(text),
        })
    }
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn values(table: &Value) -> impl Iterator<Item = &Value> {
    entries(table).map(|(_, value)| value)
}

/// `name = "1"` or `name = { version = "1", ... }`, as Cargo, Poetry and Pipenv write it.
fn from_table(ecosystem: Ecosystem, name: &str, entry: &Value) -> Option<Dependency> {
    if entry.get("path").or(entry.get("workspace")).is_some() {
        return None;
    }
    let text = |key: &str| entry[key].as_str();
    let version = entry.as_str().or(text("version")).or(entry[0]["version"].as_str()).unwrap_or_default();
    let mut dependency = Dependency::new(ecosystem, text("package").unwrap_or(name), version);
    if let Some(url) = text("git").or(text("url")) {
        let revision = text("rev").or(text("tag")).or(text("ref"));
        dependency.pinned = revision.is_some();
        dependency.source = Source::Elsewhere(format!("{url} {:?}", revision.or(text("branch"))));
    } else if let Some(registry) = text("registry") {
        dependency.source = Source::Named(registry.into());
    }
    Some(dependency)
}

fn cargo(manifest: &Value) -> Vec<Dependency> {
    let owners = [manifest, &manifest["workspace"]].into_iter().chain(values(&manifest["target"]));
    let kinds = ["dependencies", "dev-dependencies", "dev_dependencies", "build-dependencies", "build_dependencies"];
    let tables = owners.flat_map(|owner| kinds.map(|kind| &owner[kind])).chain(values(&manifest["patch"]));
    tables.flat_map(entries).filter_map(|(name, entry)| from_table(Ecosystem::Cargo, name, entry)).collect()
}

fn npm(manifest: &Value) -> Vec<Dependency> {
    let read = |table: &Value| {
        let declared =
            |(name, version): (&String, &Value)| Dependency::declared(Ecosystem::Npm, name, version.as_str()?);
        entries(table).filter_map(declared).collect::<Vec<_>>()
    };
    // A peer's range is meant to be wide.
    let peers = read(&manifest["peerDependencies"]).into_iter().map(|peer| Dependency { pinned: true, ..peer });
    let kinds = ["dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions"];
    let tables = kinds.into_iter().map(|kind| &manifest[kind]).chain([&manifest["pnpm"]["overrides"]]);
    tables.flat_map(read).chain(peers).collect()
}

fn python_project(manifest: &Value) -> Vec<Dependency> {
    let (project, uv, poetry) = (&manifest["project"], &manifest["tool"]["uv"], &manifest["tool"]["poetry"]);
    let lists = [&project["dependencies"], &uv["dev-dependencies"]].into_iter();
    let lists = lists.chain(values(&project["optional-dependencies"])).chain(values(&manifest["dependency-groups"]));
    let listed = |list: &Value| {
        let texts = list.as_array().into_iter().flatten().filter_map(Value::as_str);
        texts.filter_map(|text| Dependency::parse(Ecosystem::Python, text)).collect::<Vec<_>>()
    };
    // Here a lower bound is the custom, and the lock file does the pinning.
    let locked = |found: Dependency| Dependency { pinned: found.pinned || found.requirement.contains('>'), ..found };
    let builders = listed(&manifest["build-system"]["requires"]).into_iter();
    let mut found: Vec<_> = lists.flat_map(listed).map(locked).collect();
    found.extend(builders.map(|builder| Dependency { pinned: true, ..builder }));

    let tables =
        [&poetry["dependencies"], &poetry["dev-dependencies"], &manifest["packages"], &manifest["dev-packages"]];
    let tables = tables.into_iter().chain(values(&poetry["group"]).map(|group| &group["dependencies"]));
    let tabled =
        tables.flat_map(entries).chain(entries(&uv["sources"]).filter(|(_, source)| source["git"].is_string()));
    let tabled = tabled.filter(|(name, _)| *name != "python");
    found.retain(|dependency| {
        uv["sources"][&dependency.name].as_object().is_none_or(|source| source.contains_key("index"))
    });
    found.extend(tabled.filter_map(|(name, entry)| from_table(Ecosystem::Python, name, entry)));

    let indexes = [&uv["index"], &uv["index-url"], &uv["extra-index-url"], &poetry["source"]];
    from_own_index(found, &indexes.iter().filter(|index| !index.is_null()).map(ToString::to_string).collect::<String>())
}

fn requirements(text: &str) -> Vec<Dependency> {
    let (mut found, mut indexes) = (Vec::new(), String::new());
    for line in text.lines().map(|line| line.split(" #").next().unwrap_or_default().trim()) {
        let line = line.strip_prefix("-e ").or(line.strip_prefix("--editable ")).unwrap_or(line);
        if ["-i", "--index-url", "--extra-index-url", "-f", "--find-links"].iter().any(|flag| line.starts_with(flag)) {
            indexes += line;
        } else if !line.starts_with(['#', '-']) {
            let requirement = line.split(" --").next().unwrap_or_default().trim_end_matches('\\');
            found.extend(Dependency::parse(Ecosystem::Python, requirement));
        }
    }
    from_own_index(found, &indexes)
}

fn from_own_index(mut found: Vec<Dependency>, indexes: &str) -> Vec<Dependency> {
    let index = crate::gate::text::short_code(indexes, 16);
    for dependency in found.iter_mut().filter(|dependency| !indexes.is_empty() && dependency.source == Source::Usual) {
        dependency.source = Source::Elsewhere(index.clone());
    }
    found
}
