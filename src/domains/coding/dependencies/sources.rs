//! Where the person's own tools would look for a package, from their variables and configuration files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Dependency, Ecosystem, Source};
use crate::domains::coding::read_text;

const MOST_REPLACEMENTS: usize = 8;

pub struct Pages {
    /// The package's page in each registry that may hold it.
    pub urls: Vec<String>,
    /// The tool logs in, and so may see packages that the gate does not.
    pub has_login: bool,
}

fn variable(name: &str) -> Option<String> {
    [name.to_owned(), name.to_lowercase()]
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .filter(|text| !text.is_empty())
}

/// The pages to ask for, or why there are none.
pub fn pages(dependency: &Dependency, directory: &Path) -> Result<Pages, String> {
    let (name, home) = (dependency.name.as_str(), std::env::home_dir().unwrap_or_default());
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let scoped = name.strip_prefix('@').and_then(|name| name.split_once('/'));
    let is_name = name.len() <= 214 && scoped.map_or(is_plain(name), |(scope, name)| is_plain(scope) && is_plain(name));
    match (&dependency.source, dependency.ecosystem) {
        (Source::Elsewhere(_), _) => Err("it does not come from your usual registry".into()),
        _ if !is_name => Err("that is not a package's name".into()),
        (Source::Named(registry), _) => cargo(name, registry, directory, &home),
        (_, Ecosystem::Cargo) => cargo(name, "crates-io", directory, &home),
        (_, Ecosystem::Npm) => Ok(npm(name, directory, &home)),
        (_, Ecosystem::Python) => Ok(python(name, directory, &home)),
    }
}

fn tomls(files: impl Iterator<Item = PathBuf>) -> Vec<Value> {
    files.filter_map(|file| toml::from_str(&read_text(&file)?).ok()).collect()
}

/// Every `key = value` of the files, in their order.
fn settings(files: impl Iterator<Item = PathBuf>) -> Vec<(String, String)> {
    let pair = |line: &str| {
        let (key, value) = line.split_once('=')?;
        Some((key.trim().to_owned(), value.trim().trim_matches(['"', '\'']).to_owned()))
    };
    files
        .filter_map(|file| read_text(&file))
        .flat_map(|text| text.lines().filter_map(pair).collect::<Vec<_>>())
        .collect()
}

fn cargo(name: &str, registry: &str, directory: &Path, home: &Path) -> Result<Pages, String> {
    let cargo_home = variable("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from);
    let folders = directory.ancestors().map(|folder| folder.join(".cargo")).chain([cargo_home]);
    let files = tomls(folders.flat_map(|folder| [folder.join("config"), folder.join("config.toml")]));
    let get = |table: &str, name: &str, key: &str| files.iter().find_map(|file| file[table][name][key].as_str());
    let replacements = std::iter::successors(Some(registry), |source| get("source", source, "replace-with"));
    let source = replacements.take(MOST_REPLACEMENTS).last().unwrap_or(registry);
    let from_variable = variable(&format!("CARGO_REGISTRIES_{}_INDEX", source.to_uppercase().replace('-', "_")));
    let index = from_variable.as_deref().or(get("source", source, "registry")).or(get("registries", source, "index"));
    let index = index.or((source == "crates-io").then_some("sparse+https://index.crates.io"));
    let base = index.and_then(|index| index.strip_prefix("sparse+"));
    let base = base.ok_or(format!("Cargo's source {source} is not a sparse registry"))?.trim_end_matches('/');
    let name = name.to_lowercase();
    let folder = match name.len() {
        length @ ..=2 => length.to_string(),
        3 => format!("3/{}", &name[..1]),
        _ => format!("{}/{}", &name[..2], &name[2..4]),
    };
    Ok(Pages { urls: vec![format!("{base}/{folder}/{name}")], has_login: false })
}

fn npm(name: &str, directory: &Path, home: &Path) -> Pages {
    let project = directory.ancestors().filter(|folder| *folder == directory || folder.join("package.json").is_file());
    let user = variable("NPM_CONFIG_USERCONFIG").map_or(home.join(".npmrc"), PathBuf::from);
    let global = variable("NPM_CONFIG_GLOBALCONFIG").map_or("/usr/local/etc/npmrc".into(), PathBuf::from);
    let settings = settings(project.map(|folder| folder.join(".npmrc")).chain([user, global, "/etc/npmrc".into()]));
    let get = |wanted: &str| settings.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.clone());
    let scope = name.split_once('/').map(|(scope, _)| scope);
    let base = scope.and_then(|scope| get(&format!("{scope}:registry")));
    let base =
        base.or(variable("NPM_CONFIG_REGISTRY")).or(get("registry")).unwrap_or("https://registry.npmjs.org".into());
    let has_login = scope.is_some() && settings.iter().any(|(key, _)| key.contains("_auth"));
    Pages { urls: vec![format!("{}/{}", base.trim_end_matches('/'), name.replace('/', "%2f"))], has_login }
}

fn python(name: &str, directory: &Path, home: &Path) -> Pages {
    let config = variable("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let chosen = [variable("PIP_CONFIG_FILE"), variable("VIRTUAL_ENV").map(|folder| format!("{folder}/pip.conf"))];
    let usual = [config.join("pip/pip.conf"), home.join(".pip/pip.conf"), "/etc/pip.conf".into()];
    let settings = settings(chosen.into_iter().flatten().map(PathBuf::from).chain(usual));
    let pip =
        |wanted: &str| settings.iter().find(|(key, _)| key.replace('_', "-") == wanted).map(|(_, url)| url.clone());
    let uv_files = tomls(directory.ancestors().map(|folder| folder.join("uv.toml")).chain([config.join("uv/uv.toml")]));
    let uv_file = uv_files.iter().find_map(|file| file["index-url"].as_str().or(file["index"][0]["url"].as_str()));

    let pip_index = variable("PIP_INDEX_URL").or(pip("index-url"));
    let uv_index = variable("UV_DEFAULT_INDEX").or(variable("UV_INDEX_URL")).or(uv_file.map(String::from));
    let mut indexes: Vec<_> = pip_index.into_iter().chain(uv_index).collect();
    if indexes.is_empty() {
        indexes.push("https://pypi.org/simple".into());
    }
    indexes.extend(variable("PIP_EXTRA_INDEX_URL").or(pip("extra-index-url")));
    let bases = indexes.iter().flat_map(|listed| listed.split_whitespace());
    Pages { urls: bases.map(|base| format!("{}/{name}/", base.trim_end_matches('/'))).collect(), has_login: false }
}
