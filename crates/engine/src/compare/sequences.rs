//! Two sequences of lines or tokens, side by side.

use crate::error::quoted;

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
