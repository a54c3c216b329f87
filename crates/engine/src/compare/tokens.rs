//! Text, word by word or line by line.

use super::rules::Rules;
use crate::error::quoted;

pub(super) fn token_difference(rules: Rules, expected: &str, actual: &str) -> Option<String> {
    let same = |a: &str, b: &str| rules.same_text(a, b) || rules.same_number(a, b);
    first_difference("token", tokens(expected), tokens(actual), same)
}

pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').split_whitespace()
}

pub(super) fn first_difference<'a>(
    unit: &str,
    mut expected: impl Iterator<Item = &'a str>,
    mut actual: impl Iterator<Item = &'a str>,
    same: impl Fn(&str, &str) -> bool,
) -> Option<String> {
    let show =
        |piece: Option<&str>| piece.map_or("the end of the output".into(), |piece| format!("{:?}", quoted(piece)));
    (1..)
        .map(|number| (number, expected.next(), actual.next()))
        .take_while(|(_, expected, actual)| expected.or(*actual).is_some())
        .find(|(_, expected, actual)| !expected.zip(*actual).is_some_and(|(expected, actual)| same(expected, actual)))
        .map(|(number, expected, actual)| format!("{unit} {number}: expected {}, got {}", show(expected), show(actual)))
}
