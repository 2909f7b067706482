//! Quantities such as `500m` and `1.5Gi`.

use super::{Context, Fault, Outcome, Term};
use crate::policy::term::Number;

pub fn parse(_: &mut Context, args: &[Term]) -> Outcome {
    let (amount, unit) = quantity(args)?;
    // The only place where case matters: `m` is milli and `M` is mega.
    let (factor, divisor) = match unit.as_str() {
        "m" => (1, 1000),
        unit => (factor(&unit.to_ascii_lowercase())?, 1),
    };
    match amount.times(factor).ok_or(OUT_OF_RANGE)? {
        (whole, true) if divisor == 1 || whole == 0 => Ok(Term::integer(whole)),
        _ => {
            // OPA rounds to ten places; the eleventh decides which way.
            let (scaled, _) = amount.times(factor * 10_i128.pow(11) / divisor).ok_or(OUT_OF_RANGE)?;
            let (rounded, one) = ((scaled.unsigned_abs() + 5) / 10, 10_u128.pow(10));
            let sign = if scaled < 0 { "-" } else { "" };
            Ok(Term::Number(Number(format!("{sign}{}.{:010}", rounded / one, rounded % one))))
        }
    }
}

pub fn parse_bytes(_: &mut Context, args: &[Term]) -> Outcome {
    let (amount, unit) = quantity(args)?;
    let unit = unit.to_ascii_lowercase();
    let prefix = unit.strip_suffix('b').filter(|prefix| !prefix.is_empty()).unwrap_or(&unit);
    let (bytes, _) = amount.times(factor(prefix)?).ok_or(OUT_OF_RANGE)?;
    Ok(Term::integer(bytes))
}

const OUT_OF_RANGE: Fault = Fault::Unsupported("a quantity of so many digits");

fn quantity(args: &[Term]) -> Outcome<(Number, String)> {
    let [Term::String(text)] = args else { return Err(Fault::Undefined) };
    if !text.is_ascii() {
        return Err(Fault::Unsupported("a quantity that is not ASCII"));
    }
    let text = text.replace('"', "");
    let amount = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    amount.parse::<f64>().map_err(|_| Fault::Undefined)?;
    Ok((Number(amount.into()), text[amount.len()..].into()))
}

fn factor(unit: &str) -> Outcome<i128> {
    if unit.is_empty() {
        return Ok(1);
    }
    let (base, prefix) = unit.strip_suffix('i').map_or((1000_i128, unit), |prefix| (1024, prefix));
    let power = ["k", "m", "g", "t", "p", "e"].into_iter().zip(1..).find(|(p, _)| *p == prefix);
    power.map(|(_, power)| base.pow(power)).ok_or(Fault::Undefined)
}
