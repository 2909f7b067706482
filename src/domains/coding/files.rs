//! What it means to read or change one file, by a tool or by a command.

use std::path::Path;

use super::{
    Hazard, Inspection, Replacement, UNKNOWN, among,
    dependencies::{self, Manifest},
    paths::{is_env_name, name_of, real, tidy},
};

const LARGEST_FILE: u64 = 32 << 20;
const LONGEST_PATH: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Access<'a> {
    Read,
    /// An argument of a program that the gate knows nothing about.
    Use,
    Write(&'a str),
    Append(&'a str),
    /// A write of text that cannot be foreseen.
    Change,
    Remove,
}

/// The text of a regular file of reasonable size. Never waits on a pipe or a device.
pub fn read_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

impl Inspection<'_> {
    pub(super) fn touch(&mut self, path: &Path, access: Access<'_>) {
        if path.as_os_str().len() > LONGEST_PATH {
            return;
        }
        let (spelled, real) = (tidy(path), real(path));
        let (name, either) = (self.guards.short(&real), [&spelled, &real]);
        let writes = !matches!(access, Access::Read | Access::Use);
        // A word such as `process.env` is a file only if there is one.
        let is_env = |path: &Path| {
            let name = name_of(path);
            is_env_name(&name) && !path.is_dir() && (name.starts_with(".env") || writes || path.exists())
        };
        if either.iter().any(|path| is_env(path)) {
            let message = format!("it touches {name}, which holds secrets; use .env.example, or ask the person");
            return self.flag(Hazard::TouchEnv, &name, message);
        }
        let gate_home = &self.guards.gate_home;
        if real.starts_with(gate_home) || (access == Access::Remove && gate_home.starts_with(&real)) {
            return self.flag(Hazard::Tamper, &name, format!("it reaches the gate's own home through {name}"));
        }
        if access != Access::Read && either.iter().any(|path| self.guards.keeps_hook_in_force(path)) {
            return self.flag(
                Hazard::Tamper,
                &name,
                format!("it could change {name}, which keeps the checks in force"),
            );
        }
        if writes && access != Access::Remove {
            self.write(&real, &name, Manifest::at(&spelled).or(Manifest::at(&real)), access);
        }
        if writes {
            self.changed.push(real);
        }
    }

    fn write(&mut self, path: &Path, name: &str, manifest: Option<Manifest>, access: Access<'_>) {
        let (file, folder) = (name_of(path), path.parent().map(name_of).unwrap_or_default());
        if among(&file, ".npmrc .yarnrc .yarnrc.yml pip.conf uv.toml")
            || (folder == ".cargo" && file.starts_with("config"))
        {
            self.flag(
                Hazard::ChangeDependencies,
                name,
                format!("it changes {name}, which says where packages come from"),
            );
        }
        let before = read_text(path).unwrap_or_default();
        let after = match access {
            Access::Write(text) => text.to_owned(),
            Access::Append(text) => format!("{before}{text}"),
            _ => UNKNOWN.to_string(),
        };
        self.credentials(&before, &after, name);
        let Some(manifest) = manifest else { return };
        match dependencies::changes(manifest, &before, &after) {
            Ok(changes) if !after.contains(UNKNOWN) => self.concerns.extend(changes),
            _ => self.unreadable_manifest(name),
        }
    }

    fn unreadable_manifest(&mut self, name: &str) {
        let message = format!("it changes {name}, and the gate cannot read which dependencies that leaves");
        self.flag(Hazard::ChangeDependencies, name, message);
    }

    pub(super) fn edit(&mut self, path: &Path, replacements: &[Replacement<'_>]) {
        let apply = |text: String, edit: &Replacement<'_>| {
            let (old, count) = (edit.old.replace("\r\n", "\n"), if edit.everywhere { usize::MAX } else { 1 });
            let (fits, growth) = (text.matches(&old).take(count).count(), edit.new.len() as u64);
            (fits > 0 && fits as u64 * growth <= LARGEST_FILE).then(|| text.replacen(&old, edit.new, count))
        };
        let before = read_text(path).unwrap_or_default().replace("\r\n", "\n");
        match replacements.iter().try_fold(before, apply) {
            Some(after) => self.touch(path, Access::Write(&after)),
            // The tool matches more loosely than this, so the edit may still go through.
            None => {
                self.touch(path, Access::Change);
                let name = self.guards.short(&real(path));
                replacements.iter().for_each(|edit| self.credentials(edit.old, edit.new, &name));
            }
        }
    }

    pub(super) fn delete_tree(&mut self, path: &Path) {
        // `..` would otherwise tidy the unknown part away.
        let is_known = !path.to_string_lossy().contains(UNKNOWN);
        let name = self.guards.short(&if is_known { real(path) } else { path.to_owned() });
        self.flag(Hazard::DeleteTree, &name, format!("it deletes recursively in {name}"));
    }
}
