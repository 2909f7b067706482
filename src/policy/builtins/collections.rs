//! Ranges and containment.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, Fault, Outcome, Term, bounded, integer};

pub fn range_step(_: &mut Context, args: &[Term]) -> Outcome {
    let [from, to, step] = args else { return Err(Fault::Undefined) };
    let (from, to, step) = (integer(from)?, integer(to)?, integer(step)?);
    if step < 1 {
        return Err(Fault::Undefined);
    }
    let steps = from.abs_diff(to) / step.unsigned_abs();
    bounded(usize::try_from(steps).unwrap_or(usize::MAX).saturating_mul(size_of::<i64>()))?;
    let step = i128::from(if from < to { step } else { -step });
    let nth = |n| Term::integer(i128::from(from) + i128::from(n) * step);
    Ok(Term::Array((0..=steps).map(nth).collect()))
}

pub fn subset(_: &mut Context, args: &[Term]) -> Outcome {
    match args {
        [Term::Array(whole), Term::Set(part)] => {
            let whole: BTreeSet<&Term> = whole.iter().collect();
            Ok(Term::Bool(part.iter().all(|item| whole.contains(item))))
        }
        [whole, part] => contains(whole, part).map(Term::Bool).ok_or(Fault::Undefined),
        _ => Err(Fault::Undefined),
    }
}

/// `None` unless both are collections of one kind.
fn contains(whole: &Term, part: &Term) -> Option<bool> {
    match (whole, part) {
        (Term::Set(whole), Term::Set(part)) => Some(part.is_subset(whole)),
        (Term::Array(whole), Term::Array(part)) => {
            // A search of text takes linear time, and no deadline could stop a comparison of every window.
            let mut numbers = BTreeMap::new();
            let mut spell = |item| {
                let next = numbers.len();
                format!("<{}>", numbers.entry(item).or_insert(next))
            };
            let [whole, part] = [whole, part].map(|items| items.iter().map(&mut spell).collect::<String>());
            Some(whole.contains(&part))
        }
        (Term::Object(whole), Term::Object(part)) => Some(part.iter().all(|(key, wanted)| {
            whole.get(key).is_some_and(|held| contains(held, wanted).unwrap_or_else(|| held == wanted))
        })),
        _ => None,
    }
}
