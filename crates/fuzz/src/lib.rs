//! Seeded mutation of sample inputs, for the tests of parsers.
//!
//! `FUZZ_SCALE=1000 FUZZ_SEED=7 cargo test --workspace --lib fuzz` searches longer, and elsewhere.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// What parsers tend to get wrong.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", "\0", "\n", "\r\n", " ", "\t", "\u{feff}", "é", "İ", "💥", "\u{202e}", "\\", "\\u0000", "\\ud800", "\"", "'", "/", "..", "../",
    ".", ",", ":", "=", "*", "-", "||", "^", "~", "<", ">", "(", ")", "[", "]", "{", "}", "[]", "{}", "null", "true", "0", "-0", "-1", "0x",
    "1.5", "1e999", "1e-999", "1e99999999999999999999", "2147483648", "9007199254740993", "18446744073709551615",
    "115792089237316195423570985008687907853269984665640564039457584007913129639936",
];

/// Calls `check` on each of `samples`, and then on `rounds` mutations of them. Names the input if it panics.
pub fn fuzz(samples: &[impl AsRef<[u8]>], rounds: u64, check: impl Fn(&[u8])) {
    let setting = |name| std::env::var(name).ok().and_then(|value| value.parse().ok()).unwrap_or(1);
    let (samples, mut random): (Vec<_>, _) =
        (samples.iter().map(AsRef::as_ref).collect(), Rng::with_seed(setting("FUZZ_SEED")));
    let mutants = (0..rounds * setting("FUZZ_SCALE")).map(|_| {
        let mut input = samples[random.usize(..samples.len())].to_vec();
        (0..1 << random.u8(..3)).for_each(|_| mutate(&mut input, &samples, &mut random));
        input
    });
    for input in samples.iter().map(|sample| sample.to_vec()).chain(mutants) {
        let passed = catch_unwind(AssertUnwindSafe(|| check(&input))).is_ok();
        assert!(passed, "the input was \"{}\"", input.escape_ascii());
    }
}

fn mutate(input: &mut Vec<u8>, samples: &[&[u8]], random: &mut Rng) {
    let mut place = span(input, random);
    // Replacing a whole word or number keeps the syntax around it valid, so that the input gets further in.
    if random.bool() {
        let is_inside = |byte: &&u8| byte.is_ascii_alphanumeric();
        place.end = place.start + input[place.start..].iter().take_while(is_inside).count();
        place.start -= input[..place.start].iter().rev().take_while(is_inside).count();
    }
    let other = samples[random.usize(..samples.len())];
    let replacement = match random.u8(..8) {
        0 => vec![random.u8(..)],
        1 => input[place.clone()].repeat(1 << random.u8(1..9)),
        2 | 3 => other[span(other, random)].into(),
        _ => AWKWARD[random.usize(..AWKWARD.len())].into(),
    };
    input.splice(place, replacement);
}

fn span(bytes: &[u8], random: &mut Rng) -> std::ops::Range<usize> {
    let (start, longest) = (random.usize(..=bytes.len()), 1 << random.u8(..6));
    start..bytes.len().min(start + random.usize(..longest))
}
