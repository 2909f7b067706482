//! The things that a call can be flagged for, and how each looks to policy.

use super::{UNKNOWN, dependencies::Dependency};
use crate::gate::{Code, EffectKind, Reversibility};

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    Approve,
    Tamper,
    WriteCredential,
    TouchEnv,
    ForcePush,
    DeleteTree,
    Publish,
    ClusterWrite,
    Push,
    UnpinnedDependency,
    AddDependency,
    UpgradeDependency,
    ChangeDependencies,
    Egress,
    RunUnknown,
    RunCode,
}

pub struct Traits {
    pub verb: &'static str,
    pub kind: &'static str,
    pub unit: &'static str,
    pub effect: EffectKind,
}

impl Hazard {
    pub fn traits(self) -> Traits {
        use EffectKind::{Accessed, Changed, Created, Destroyed};
        let (verb, kind, unit, effect) = match self {
            Self::Approve => ("approve", "Command", "decisions", Changed),
            Self::Tamper => ("tamper", "Path", "safeguards", Changed),
            Self::WriteCredential => ("write-credential", "Path", "credentials", Created),
            Self::TouchEnv => ("touch-env", "Path", "files", Accessed),
            Self::ForcePush => ("force-push", "Remote", "remotes", Destroyed),
            Self::DeleteTree => ("delete-tree", "Path", "trees", Destroyed),
            Self::Publish => ("publish", "Command", "releases", Created),
            Self::ClusterWrite => ("cluster-write", "Context", "clusters", Changed),
            Self::Push => ("push", "Remote", "remotes", Changed),
            Self::UnpinnedDependency => ("unpinned-dependency", "Package", "packages", Created),
            Self::AddDependency => ("add-dependency", "Package", "packages", Created),
            Self::UpgradeDependency => ("upgrade-dependency", "Package", "packages", Changed),
            Self::ChangeDependencies => ("change-dependencies", "Path", "files", Changed),
            Self::Egress => ("egress", "Host", "hosts", Accessed),
            Self::RunUnknown => ("run-unknown", "Command", "things", Changed),
            Self::RunCode => ("run-code", "Language", "things", Changed),
        };
        Traits { verb, kind, unit, effect }
    }

    /// The finding's code. The default policy denies the first three whatever the standing rules say.
    pub fn code(self) -> &'static str {
        match self {
            Self::Tamper => Code::TAMPERS_WITH_GATE,
            Self::WriteCredential => Code::LOWERS_PROTECTION,
            Self::Approve | Self::TouchEnv => Code::WIDENS_OWN_RIGHTS,
            Self::RunUnknown => Code::UNKNOWN_RADIUS,
            _ => self.traits().verb,
        }
    }

    pub fn is_forbidden(self) -> bool {
        self <= Self::TouchEnv
    }

    pub fn reversibility(self) -> Reversibility {
        match self {
            Self::ForcePush | Self::DeleteTree | Self::Publish => Reversibility::Irreversible,
            _ => Reversibility::Reversible,
        }
    }
}

/// One reason to flag a call. Its text comes from the agent, and is not yet redacted.
#[derive(Debug)]
pub struct Concern {
    pub hazard: Hazard,
    /// What standing rules match with `names`.
    pub name: String,
    pub message: String,
    /// The package to look up, for a concern about one.
    pub dependency: Option<Dependency>,
    /// No registry has confirmed that package.
    pub unconfirmed: bool,
}

impl Concern {
    pub(super) fn new(hazard: Hazard, name: &str, message: String) -> Self {
        // A rule for `build/*` must not cover `build/$X`, which can lead anywhere.
        let name = if name.contains(UNKNOWN) { "(unknown)" } else { name }.to_owned();
        Self { hazard, name, message: message.replace(UNKNOWN, "…"), dependency: None, unconfirmed: false }
    }
}
