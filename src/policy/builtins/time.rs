//! Dates and times, as nanoseconds since 1970 that fit in 64 bits.

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp, Zoned};

use super::{Context, Fault, Outcome, Term, integer};
use crate::policy::term::Number;

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

impl From<jiff::Error> for Fault {
    fn from(_: jiff::Error) -> Self {
        Self::Undefined
    }
}

fn nanoseconds(value: i128) -> Outcome {
    i64::try_from(value).map(Term::integer).map_err(|_| Fault::Undefined)
}

/// Reads `ns` or `[ns, zone]`.
fn zoned(term: Option<&Term>) -> Outcome<Zoned> {
    let (instant, zone) = match term.ok_or(Fault::Undefined)? {
        Term::Array(parts) => match parts.as_slice() {
            [instant] => (instant, ""),
            [instant, Term::String(zone), ..] => (instant, zone.as_str()),
            _ => return Err(Fault::Undefined),
        },
        instant => (instant, ""),
    };
    let zone = match zone {
        // A verdict must not depend on which machine gave it.
        "" | "UTC" | "Local" => TimeZone::UTC,
        name => TimeZone::get(name)?,
    };
    Ok(Timestamp::from_nanosecond(integer(instant)?.into())?.to_zoned(zone))
}

pub fn now_ns(context: &mut Context, _: &[Term]) -> Outcome {
    nanoseconds(context.now.as_nanosecond())
}

pub fn clock(_: &mut Context, args: &[Term]) -> Outcome {
    let time = zoned(args.first())?;
    Ok(Term::Array([time.hour(), time.minute(), time.second()].map(Term::integer).into()))
}

pub fn date(_: &mut Context, args: &[Term]) -> Outcome {
    let time = zoned(args.first())?;
    Ok(Term::Array([time.year(), time.month().into(), time.day().into()].map(Term::integer).into()))
}

pub fn weekday(_: &mut Context, args: &[Term]) -> Outcome {
    Ok(Term::String(zoned(args.first())?.strftime("%A").to_string()))
}

/// Days overflow into the next month, as in Go: a month after 31 January is in March.
pub fn add_date(_: &mut Context, args: &[Term]) -> Outcome {
    let [start, years, months, days] = args else { return Err(Fault::Undefined) };
    let start = zoned(Some(start))?;
    let plus = |base: i16, term| integer(term).map(|n| i128::from(base) + i128::from(n));
    let month = plus(start.year(), years)? * 12 + plus(start.month().into(), months)? - 1;
    let year = i16::try_from(month.div_euclid(12)).map_err(|_| Fault::Undefined)?;
    let days = i32::try_from(plus(start.day().into(), days)? - 1).map_err(|_| Fault::Undefined)?;
    let end = Date::new(year, month.rem_euclid(12) as i8 + 1, 1)?
        .checked_add(SignedDuration::from_hours(i64::from(days) * 24))?
        .to_datetime(start.time());
    nanoseconds(resolve(end, start.time_zone())?.as_nanosecond())
}

/// Picks what Go picks for a time that a change of clocks skips or repeats.
fn resolve(time: DateTime, zone: &TimeZone) -> Outcome<Timestamp> {
    let offset = match zone.to_ambiguous_timestamp(time).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        _ => {
            let guess = zone.to_offset(TimeZone::UTC.to_timestamp(time)?);
            zone.to_offset(guess.to_timestamp(time)?)
        }
    };
    Ok(offset.to_timestamp(time)?)
}

pub fn parse_rfc3339_ns(_: &mut Context, args: &[Term]) -> Outcome {
    let [Term::String(text)] = args else { return Err(Fault::Undefined) };
    // Go takes an hour of one digit.
    let text = if text.get(12..13) == Some(":") { text.replacen('T', "T0", 1) } else { text.clone() };
    // jiff also reads the rest of ISO 8601, and leap seconds, which OPA refuses.
    let shaped =
        |text: &str, shape: &str| text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).eq(shape.chars());
    let (seconds, rest) = text.split_at_checked(19).ok_or(Fault::Undefined)?;
    let (fraction, offset) = rest.split_at(rest.find(['Z', '+', '-']).ok_or(Fault::Undefined)?);
    let valid = shaped(seconds, "0000-00-00T00:00:00")
        && !seconds.ends_with("60")
        && fraction.bytes().skip(1).all(|b| b.is_ascii_digit())
        && ["Z", "+00:00", "-00:00"].iter().any(|shape| shaped(offset, shape));
    if !valid {
        return Err(Fault::Undefined);
    }
    let fraction = fraction.get(..10).unwrap_or(fraction);
    nanoseconds(format!("{seconds}{fraction}{offset}").parse::<Timestamp>()?.as_nanosecond())
}

pub fn parse_duration_ns(_: &mut Context, args: &[Term]) -> Outcome {
    let [Term::String(text)] = args else { return Err(Fault::Undefined) };
    nanoseconds(duration(text).ok_or(Fault::Undefined)?)
}

fn duration(text: &str) -> Option<i128> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    loop {
        let (amount, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3_600 * SECOND,
            "d" => DAY,
            "w" => 7 * DAY,
            "y" => 365 * DAY,
            _ => return None,
        };
        // Further digits are worth less than a nanosecond, and would not fit.
        let amount = amount.rfind('.').and_then(|point| amount.get(..point + 19)).unwrap_or(amount);
        total = total.checked_add(Number(amount.into()).times(unit)?.0)?;
        if tail.is_empty() {
            return Some(sign * total);
        }
        rest = tail;
    }
}
