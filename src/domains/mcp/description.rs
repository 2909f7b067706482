//! What the operator says that a tool does.

use anyhow::ensure;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{
    Arguments, Server,
    reverse::Reverse,
    template::{self, RESULT},
};
use crate::gate::{
    Protection, Reversibility,
    settings::typed::{self, names, one_of},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Description {
    /// Templates. A bare argument's name has been put in braces.
    #[serde(deserialize_with = "templates")]
    pub target: Vec<String>,
    /// What a target is: a repository, a recipient.
    pub kind: Option<String>,
    #[serde(deserialize_with = "reversibility")]
    pub reversibility: Option<Reversibility>,
    #[serde(deserialize_with = "level")]
    pub protection: Option<Protection>,
    #[serde(deserialize_with = "names")]
    pub protected: Vec<String>,
    #[serde(deserialize_with = "names")]
    pub unprotected: Vec<String>,
    /// The argument, a number or a list, that says how large a call is.
    pub count: Option<String>,
    pub unit: Option<String>,
    pub largest: Option<u64>,
    /// Arguments that hold credentials under a name that does not say so.
    #[serde(deserialize_with = "names")]
    pub secret: Vec<String>,
    pub reverse: Option<Reverse>,
}

pub fn level<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Protection>, D::Error> {
    typed::level(from).map(Some)
}

fn reversibility<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Reversibility>, D::Error> {
    use Reversibility::{Irreversible, Restorable, Reversible};
    one_of(from, &[("reversible", Reversible), ("restorable", Restorable), ("irreversible", Irreversible)]).map(Some)
}

fn templates<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a target is an argument's name, a quoted template, or a list of those")]
    enum Typed {
        One(String),
        Several(Vec<String>),
    }
    let typed = match Typed::deserialize(from)? {
        Typed::One(one) => vec![one],
        Typed::Several(several) => several,
    };
    let braced = |text: &str| if text.contains('{') { text.to_owned() } else { format!("{{{text}}}") };
    Ok(typed.iter().map(|text| braced(text.trim())).collect())
}

impl Description {
    pub(super) fn check(&self, server: &Server) -> anyhow::Result<()> {
        for target in &self.target {
            template::check(target)?;
            ensure!(
                !template::references(target).any(|path| path.starts_with(RESULT)),
                "a target cannot come from the result"
            );
        }
        let has_patterns = !(self.protected.is_empty() && self.unprotected.is_empty());
        ensure!(!has_patterns || !self.target.is_empty(), "its patterns need a target to match");
        ensure!(
            self.largest.is_none() || self.count.is_some() || !self.target.is_empty(),
            "largest needs a count or a target to measure"
        );
        ensure!(
            self.reverse.is_none() || self.reversibility != Some(Reversibility::Irreversible),
            "it is irreversible, and yet has a reverse call"
        );
        self.reverse.iter().try_for_each(|reverse| reverse.check(server))
    }

    /// The names of the arguments that this relies on.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        let reversed = self.reverse.iter().flat_map(Reverse::references).filter(|path| !path.starts_with(RESULT));
        let targets = self.target.iter().flat_map(|target| template::references(target));
        let paths = targets.chain(self.count.iter().chain(&self.secret).map(String::as_str)).chain(reversed);
        paths.filter_map(|path| path.split('.').next())
    }

    /// What a call is aimed at. Nothing, if its arguments do not say so in a form that can be judged.
    pub(super) fn targets(&self, arguments: &Arguments) -> Option<Vec<String>> {
        let find = |path: &str| template::lookup(arguments, path);
        let mut targets = Vec::new();
        for target in &self.target {
            // An optional argument, such as a mail's cc, may be left out whole.
            if template::references(target).all(|path| find(path).is_none()) {
                continue;
            }
            match template::fill_text(target, &find).ok()? {
                Value::Array(items) => items.iter().try_for_each(|item| {
                    targets.push(template::scalar(item)?);
                    Some(())
                })?,
                one => targets.push(template::scalar(&one)?),
            }
        }
        (self.target.is_empty() || !targets.is_empty()).then_some(targets)
    }

    pub(super) fn size(&self, arguments: &Arguments, targets: Option<&[String]>) -> Option<u64> {
        let Some(count) = &self.count else {
            // One string may hold a whole list of addresses.
            let listed = |target: &String| target.split([',', ';', '\n']).count() as u64;
            return Some(targets?.iter().map(listed).sum::<u64>().max(1));
        };
        match template::lookup(arguments, count.trim())? {
            Value::Array(items) => Some(items.len() as u64),
            other => {
                let number: f64 = template::scalar(other)?.trim().parse().ok()?;
                (number >= 0.0).then(|| number.ceil() as u64)
            }
        }
    }
}
