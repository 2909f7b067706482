//! What an action would do to the world.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ordered from least to most guarded, so that the strictest sign wins by `max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Protection {
    Unprotected,
    #[default]
    Unknown,
    Protected,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Reversibility {
    #[default]
    Reversible,
    Restorable,
    Irreversible,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Downtime {
    #[default]
    None,
    Seconds,
    Unknown,
    Indefinite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Severity {
    #[default]
    Low,
    Medium,
    High,
    Critical,
}

/// What happens to the things that an effect counts, gravest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EffectKind {
    Stopped,
    Restarted,
    Drained,
    Destroyed,
    Disconnected,
    Unmanaged,
    Accessed,
    Deleted,
    Dependent,
    #[default]
    Changed,
    Created,
}

/// So many things of one sort, all affected in one way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Effect {
    pub effect: EffectKind,
    /// Absent when nothing is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// A plural noun: pods, volumes, files.
    pub unit: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sample: Vec<String>,
    /// The gate could not see everything, so the count is only a lower bound.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unknown: bool,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.count, self.unknown) {
            (None, _) => write!(f, "an unknown number of {}", self.unit),
            (Some(count), true) => write!(f, "at least {}", super::text::counted(count, &self.unit)),
            (Some(count), false) => f.write_str(&super::text::counted(count, &self.unit)),
        }
    }
}

/// The finding codes that policies match on. Stored as text, so a domain may add its own.
pub struct Code;

impl Code {
    pub const TAMPERS_WITH_GATE: &str = "tampers-with-gate";
    pub const LOWERS_PROTECTION: &str = "lowers-protection";
    pub const WIDENS_OWN_RIGHTS: &str = "widens-own-rights";
    pub const DELETES_RUNNING_WORKLOAD: &str = "deletes-running-workload";
    pub const DELETES_DATA: &str = "deletes-data";
    pub const BULK_CHANGE: &str = "bulk-change";
    pub const BREAKS_DISRUPTION_BUDGET: &str = "breaks-disruption-budget";
    pub const BORROWS_RIGHTS: &str = "borrows-rights";
    pub const UNKNOWN_RADIUS: &str = "unknown-radius";
    pub const DISGUISED: &str = "disguised";
    pub const WILL_BE_REVERTED: &str = "will-be-reverted";
    pub const REMOVES_SAFEGUARD: &str = "removes-safeguard";
    pub const ALREADY_DISRUPTED: &str = "already-disrupted";
    pub const IMPERSONATED: &str = "impersonated";
    pub const DATA_RETAINED: &str = "data-retained";
}

/// Something that an approver should know, which a count does not say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub code: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BlastRadius {
    /// The headline.
    pub affected: Effect,
    pub effects: Vec<Effect>,
    /// Every scope that the effects reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    pub protection: Protection,
    pub reversibility: Reversibility,
    pub downtime: Downtime,
    pub severity: Severity,
    pub findings: Vec<Finding>,
}

/// Findings that make an action grave whatever its size.
const GRAVE: [&str; 7] = [
    Code::TAMPERS_WITH_GATE,
    Code::LOWERS_PROTECTION,
    Code::WIDENS_OWN_RIGHTS,
    Code::DELETES_RUNNING_WORKLOAD,
    Code::BREAKS_DISRUPTION_BUDGET,
    Code::BORROWS_RIGHTS,
    Code::UNKNOWN_RADIUS,
];

/// Past this many things, size alone raises the severity.
const MANY: u64 = 25;

impl BlastRadius {
    pub fn has(&self, code: &str) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    /// Sets the severity from everything else: the harm done, moved a step by where it is done.
    pub fn graded(mut self) -> Self {
        let lasting = self.reversibility == Reversibility::Irreversible || self.downtime == Downtime::Indefinite;
        let serious = self.downtime != Downtime::None
            || self.affected.count.is_none_or(|count| count > MANY)
            || GRAVE.iter().any(|code| self.has(code));
        self.severity = match (self.protection, lasting, serious) {
            (Protection::Protected, true, _) => Severity::Critical,
            (Protection::Protected, _, true) | (Protection::Unknown, true, _) => Severity::High,
            (Protection::Protected, ..) | (Protection::Unknown, _, true) | (_, true, _) => Severity::Medium,
            _ => Severity::Low,
        };
        self
    }

    /// How many pods stop or restart, as far as is known.
    pub fn pods_disrupted(&self) -> u64 {
        self.effects
            .iter()
            .filter(|e| e.unit == "pods" && matches!(e.effect, EffectKind::Stopped | EffectKind::Restarted))
            .filter_map(|e| e.count)
            .fold(0, u64::saturating_add)
    }

    /// Names the first way in which `today` is worse than this radius, which a person saw.
    pub fn exceeded_by(&self, today: &Self) -> Option<String> {
        fn worse<T: Ord + fmt::Debug>(what: &str, seen: T, now: T) -> Option<String> {
            (now > seen).then(|| format!("{what} is now {now:?}, and was {seen:?}"))
        }
        let grown = |now: &Effect| {
            let seen = self.effects.iter().find(|e| e.effect == now.effect && e.unit == now.unit);
            let covered = match seen {
                Some(seen) => seen.unknown || (!now.unknown && now.count <= seen.count),
                None => now.count == Some(0) && !now.unknown,
            };
            let before = seen.map_or("none".to_owned(), Effect::to_string);
            (!covered).then(|| format!("it now affects {now}, and affected {before}"))
        };
        worse("protection", self.protection, today.protection)
            .or_else(|| worse("reversibility", self.reversibility, today.reversibility))
            .or_else(|| worse("downtime", self.downtime, today.downtime))
            .or_else(|| today.effects.iter().find_map(grown))
            .or_else(|| {
                let fresh = |f: &&Finding| GRAVE.contains(&f.code.as_str()) && !self.has(&f.code);
                today.findings.iter().find(fresh).map(|f| format!("there is a new finding: {}", f.message))
            })
    }
}

/// One line: `12 pods, production, reversible, downtime indefinite (critical)`.
impl fmt::Display for BlastRadius {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match self.protection {
            Protection::Protected => "production",
            Protection::Unknown => "protection unknown",
            Protection::Unprotected => "unprotected",
        };
        let rest = format!("{:?}, downtime {:?} ({:?})", self.reversibility, self.downtime, self.severity);
        write!(f, "{}, {place}, {}", self.affected, rest.to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::fixtures::radius;

    #[test]
    fn reads_as_one_line() {
        let mut outage = radius(12);
        outage.downtime = Downtime::Indefinite;
        assert_eq!(outage.graded().to_string(), "12 pods, production, reversible, downtime indefinite (critical)");
    }

    #[test]
    fn a_radius_covers_a_smaller_one_and_names_what_grew() {
        let seen = radius(12);
        assert_eq!(seen.exceeded_by(&radius(12)), None);
        assert_eq!(seen.exceeded_by(&radius(3)), None);
        assert_eq!(seen.exceeded_by(&radius(13)).unwrap(), "it now affects 13 pods, and affected 12 pods");

        let mut blind = radius(3);
        blind.effects[0].unknown = true;
        assert!(seen.exceeded_by(&blind).unwrap().contains("at least 3 pods"));

        let mut lasting = radius(1);
        lasting.reversibility = Reversibility::Irreversible;
        assert!(seen.exceeded_by(&lasting).unwrap().starts_with("reversibility"));

        let mut breach = radius(1);
        breach.findings.push(Finding { code: Code::BREAKS_DISRUPTION_BUDGET.into(), message: "budget api".into() });
        assert!(seen.exceeded_by(&breach).unwrap().contains("budget api"));
    }
}
