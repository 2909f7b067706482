//! Labels, and the selectors that match them.

use arcstr::ArcStr;

use crate::domains::kubernetes::json::Json;

/// Keys that would otherwise be half of all the index's text. Each is stored as the mark at its position.
const COMMON_KEYS: [&str; 24] = [
    "image",
    "configmap",
    "secret",
    "account",
    "pod-template-hash",
    "controller-revision-hash",
    "controller.kubernetes.io/hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "app.kubernetes.io/name",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/version",
    "app.kubernetes.io/component",
    "app.kubernetes.io/part-of",
    "app.kubernetes.io/managed-by",
    "helm.sh/chart",
    "argocd.argoproj.io/instance",
    "kubernetes.io/hostname",
    "node.kubernetes.io/instance-type",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];
/// No valid label key holds any of these.
const MARKS: &str = "!#$%&()*+,:;<>?@[]^`{|}~";

/// Pods nearly all have these, and selectors nearly never do.
const SELDOM_SELECTED: [&str; 5] = [
    "app.kubernetes.io/version",
    "app.kubernetes.io/managed-by",
    "helm.sh/chart",
    "controller-revision-hash",
    "apps.kubernetes.io/pod-index",
];

fn abbreviated(key: &str) -> &str {
    COMMON_KEYS.iter().position(|common| *common == key).map_or(key, |at| &MARKS[at..=at])
}

fn spelled_out(key: &str) -> &str {
    MARKS.bytes().position(|mark| key.as_bytes() == [mark]).map_or(key, |at| COMMON_KEYS[at])
}

/// `key=value` lines in one string, which all the pods of a workload can share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lines(pub(super) ArcStr);

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Lines {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut text = String::with_capacity(256);
        // Not every name in a pod is validated, and a line break would forge another line.
        for (key, value) in pairs.into_iter().filter(|(_, value)| !value.as_ref().contains('\n')) {
            text.extend([abbreviated(key.as_ref()), "=", value.as_ref(), "\n"]);
        }
        Self(text.into())
    }
}

impl Lines {
    pub fn of(labels: Json<'_>) -> Self {
        labels.fields().map(|(key, value)| (key, value.str())).collect()
    }

    /// The labels by which it pays to look pods up.
    pub(super) fn selective(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs().filter(|(key, _)| !SELDOM_SELECTED.contains(key))
    }

    fn lines(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.split_terminator('\n')
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (spelled_out(key), value))
    }

    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        let key = abbreviated(key);
        self.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.lines().all(|wanted| other.lines().any(|line| line == wanted))
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        // One search of the whole text rules most out.
        self.0.contains(value) && self.all(key).any(|found| found == value)
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Expression {
    key: Box<str>,
    /// Empty when only the key matters.
    values: Vec<Box<str>>,
    negated: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector {
    pub(super) equal: Lines,
    expressions: Box<[Expression]>,
    /// An absent selector matches nothing, where an empty one matches everything.
    present: bool,
}

impl Selector {
    /// From a plain map, as on a Service, where empty means none.
    pub fn of_map(map: Json<'_>) -> Self {
        Self { equal: Lines::of(map), expressions: Box::default(), present: map.size() > 0 }
    }

    pub fn of(selector: Json<'_>) -> Self {
        let expressions = selector.get("matchExpressions").items().map(|expression| Expression {
            key: expression.get("key").str().into(),
            values: expression.get("values").strings().map(Box::from).collect(),
            negated: ["NotIn", "DoesNotExist"].contains(&expression.get("operator").str()),
        });
        Self {
            equal: Lines::of(selector.get("matchLabels")),
            expressions: expressions.collect(),
            present: selector.exists(),
        }
    }

    pub fn matches(&self, labels: &Lines) -> bool {
        let holds = |Expression { key, values, negated }: &Expression| {
            labels.get(key).is_some_and(|value| values.is_empty() || values.iter().any(|listed| **listed == *value))
                != *negated
        };
        self.present && self.equal.is_within(labels) && self.expressions.iter().all(holds)
    }

    pub fn is_present(&self) -> bool {
        self.present
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abbreviated_keys_read_back_as_written() {
        let pairs: Vec<_> = COMMON_KEYS.into_iter().chain(["a", "team"]).map(|key| (key, key)).collect();
        let lines: Lines = pairs.iter().copied().collect();
        assert_eq!(lines.pairs().collect::<Vec<_>>(), pairs);
        assert!(pairs.iter().all(|(key, value)| lines.get(key) == Some(value) && !lines.has(key, "team\n")));
    }
}
