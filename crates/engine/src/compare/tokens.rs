//! Text, word by word or line by line.

use super::rules::Rules;
use super::sequences::first_difference;

pub(super) fn token_difference(rules: Rules, expected: &str, actual: &str) -> Option<String> {
    let same = |a: &str, b: &str| rules.same_text(a, b) || rules.same_number(a, b);
    first_difference("token", tokens(expected), tokens(actual), same)
}

pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').split_whitespace()
}
