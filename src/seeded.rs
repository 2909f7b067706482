//! Seeded inputs for the tests in `fuzz` modules: real samples, damaged at random. The test suite shares this file.

use std::{fmt::Debug, ops::Range, panic::AssertUnwindSafe};

use fastrand::Rng;
use serde_json::{Value, json};

/// Pieces that parsers tend to treat specially.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", " ", "\n", "\r\n", "\0", "\u{1b}[2J", "\u{feff}", "\u{202e}", "é", "İ", "😀", "\"", "'", "\\", "\\ud800", "{", "}",
    "[", "]", "(", ")", ",", ":", "=", ".", "/", "*", "%", "-", "+", "0", "1", "9", "e", "-1", "1e400", "0.5", "null",
    "4294967296", "9223372036854775807", "18446744073709551615",
];

/// `count` seeds, or FUZZ_SCALE times as many, from FUZZ_SEED on.
pub fn seeds(count: u64) -> Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = setting("FUZZ_SEED", 0);
    first..first + count * setting("FUZZ_SCALE", 1)
}

/// Checks one input for each seed, and shows the first that fails.
pub fn check<T: Debug>(count: u64, mut input: impl FnMut(&mut Rng) -> T, mut holds: impl FnMut(&T)) {
    for seed in seeds(count) {
        let input = input(&mut Rng::with_seed(seed));
        if std::panic::catch_unwind(AssertUnwindSafe(|| holds(&input))).is_err() {
            panic!("FUZZ_SEED={seed} fails on {:.5000}", format!("{input:?}"));
        }
    }
}

/// One of the samples, after one to three cuts, splices, repeats or flips.
pub fn bytes(rng: &mut Rng, samples: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let piece = |rng: &mut Rng, length: usize| {
        let start = rng.usize(..=length);
        start..length.min(start + rng.choice([0, 1, 1, 2, 5, 40]).unwrap())
    };
    let mut bytes = rng.choice(samples).unwrap().as_ref().to_vec();
    for _ in 0..rng.choice([1, 1, 2, 3]).unwrap() {
        let (mut place, other) = (piece(rng, bytes.len()), rng.choice(samples).unwrap().as_ref());
        let put = match rng.u8(..12) {
            0 => {
                place.end = bytes.len();
                vec![]
            }
            1 => bytes[place.clone()].repeat(rng.choice([2, 3, 150]).unwrap()),
            2..4 => bytes[place.clone()].iter().map(|byte| byte ^ (1 << rng.u8(..8))).collect(),
            4..8 => other[piece(rng, other.len())].to_vec(),
            _ => rng.choice(AWKWARD).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(place, put);
    }
    bytes
}

pub fn text(rng: &mut Rng, samples: &[impl AsRef<[u8]>]) -> String {
    String::from_utf8_lossy(&bytes(rng, samples)).into()
}

fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    for (key, field) in value.as_object().into_iter().flatten() {
        pointers(field, format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")), found);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{at}/{index}"), found);
    }
    found.push(at);
}

/// `sample` with one to three values changed, removed, moved or given another type.
pub fn json(rng: &mut Rng, sample: &Value) -> Value {
    let mut whole = sample.clone();
    for _ in 0..rng.usize(1..=3) {
        let mut places = Vec::new();
        pointers(&whole, String::new(), &mut places);
        let other = whole.pointer(rng.choice(&places).unwrap()).unwrap().clone();
        let value = whole.pointer_mut(rng.choice(&places).unwrap()).unwrap();
        let number = rng.choice([0, 1, 2, 30, i32::MAX as u64, u64::MAX]).unwrap();
        match (rng.u8(..8), &mut *value) {
            (0, _) => *value = other,
            (1, _) => {
                *value = rng.choice([json!(null), json!({}), json!([]), json!(-1), json!(0.5), json!("")]).unwrap()
            }
            (_, Value::String(string)) => *string = text(rng, &[&*string]),
            (_, Value::Bool(flag)) => *flag = !*flag,
            (2..4, Value::Array(items)) => {
                let item = items.first().map_or(other, |first| json(rng, first));
                items.insert(rng.usize(..=items.len()), item);
            }
            (4, Value::Array(items)) => rng.shuffle(items),
            (_, Value::Array(items)) => items.retain(|_| rng.bool()),
            (2..5, Value::Object(fields)) => drop(fields.insert(text(rng, &["name", "labels"]), other)),
            (_, Value::Object(fields)) => fields.retain(|_, _| rng.u8(..4) > 0),
            (_, _) => *value = number.into(),
        }
    }
    whole
}
