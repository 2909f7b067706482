//! Helm's releases: the Secrets that record them, and the objects that they apply.

mod close;
pub mod content;
pub mod live;
pub mod manifest;
pub mod record;

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;

pub(super) use close::close;

use super::json::Json;

/// The release that an object belongs to, as `namespace/name`, unless Helm is told to keep the object.
pub fn release_of(metadata: Json<'_>) -> Option<Box<str>> {
    let annotations = metadata.get("annotations");
    let name = annotations.get("meta.helm.sh/release-name").as_str().filter(|_| !is_kept(metadata))?;
    Some(format!("{}/{name}", annotations.get("meta.helm.sh/release-namespace").str()).into())
}

fn is_kept(metadata: Json<'_>) -> bool {
    manifest::says_keep(metadata.get("annotations").get(manifest::RESOURCE_POLICY).str())
}
