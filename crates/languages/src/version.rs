use std::cmp::Ordering;
use std::sync::LazyLock;
use std::{fmt, iter};

use nodejs_semver::Range;
use regex::Regex;

/// A toolchain's version, as it prints it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u64; 3],
    text: String,
}

impl Version {
    /// The first dotted number in `output`, or else the first number.
    pub fn find(output: &str) -> Option<Self> {
        static NUMBERS: LazyLock<Vec<Regex>> =
            LazyLock::new(|| ["[0-9]+(\\.[0-9]+)+", "[0-9]+"].into_iter().flat_map(Regex::new).collect());
        let text = NUMBERS.iter().find_map(|number| number.find(output))?.as_str();
        let mut parts = text.split('.').flat_map(str::parse);
        Some(Self { numbers: [(); 3].map(|()| parts.next().unwrap_or(0)), text: text.into() })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.text)
    }
}

/// What a caller's `version` asks for.
pub enum VersionRequest {
    /// Empty or `*`: the language's default.
    Default,
    Latest,
    /// Exact, a prefix or a range, in npm's syntax or pip's. The newest that fits is used.
    Matching {
        text: String,
        /// `None` if the text is no range.
        clauses: Option<Vec<Clause>>,
    },
}

/// A condition on a version. A request's clauses must all hold.
pub enum Clause {
    /// Alternatives, each with comparators that must all hold.
    Npm(Vec<Vec<Range>>),
    /// The version compares with these numbers in one of these ways, missing numbers being zero.
    Compare(Vec<u64>, &'static [Ordering]),
    /// `==3.11.*`, or `!=3.11.*` if not `is_wanted`.
    Prefix { numbers: Vec<u64>, is_wanted: bool },
    /// `===3.11.7`
    Text(String),
}

const LONGEST_RANGE: usize = 100;

/// The two syntaxes disagree: `>3.9` admits 3.9.18 for pip and not for npm, and `<=3.9` the other way round. So a range
/// is read as pip's only if it has a comma or an operator that npm lacks.
fn parse_range(text: &str) -> Option<Vec<Clause>> {
    let as_npm = |text: &str| Some(vec![parse_npm_range(text)?]);
    let is_pip = |text: &str| [",", "==", "~=", "!="].iter().any(|mark| text.contains(mark));
    if !is_pip(text) {
        return as_npm(text);
    }
    // npm's parser skips what it cannot read, so it must never be given one of pip's operators.
    let parse = |part: &str| parse_pip_clause(part).or_else(|| as_npm(part).filter(|_| !is_pip(part)));
    let clauses = text.split(',').map(str::trim).filter(|part| !part.is_empty()).map(parse);
    let clauses: Vec<_> = clauses.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    (!clauses.is_empty()).then_some(clauses)
}

/// Gives `nodejs_semver` one comparator at a time, because it reads `>=3.10 <3.9`, which nothing satisfies, as "either".
fn parse_npm_range(text: &str) -> Option<Clause> {
    let comparators = |alternative: &str| {
        if alternative.contains(" - ") {
            return Vec::from_iter(Range::parse(alternative.trim()));
        }
        let words: Vec<_> = alternative.split_whitespace().collect();
        let is_operator = |word: &str| word.chars().all(|c| "<>=~^".contains(c));
        words.split_inclusive(|word| !is_operator(word)).flat_map(|words| Range::parse(words.concat())).collect()
    };
    let alternatives: Vec<_> = text.split("||").map(comparators).filter(|all| !all.is_empty()).collect();
    (!alternatives.is_empty()).then_some(Clause::Npm(alternatives))
}

/// Reads one specifier of PEP 440. Toolchains have plain release numbers, so it knows no epochs or pre-releases.
fn parse_pip_clause(text: &str) -> Option<Vec<Clause>> {
    use Ordering::{Equal, Greater, Less};
    let (operator, operand) = text.split_at(text.find(|c| !"<>=!~".contains(c))?);
    let operand = operand.trim_start();
    if operator == "===" {
        return Some(vec![Clause::Text(operand.into())]);
    }
    let operand = operand.strip_prefix('v').unwrap_or(operand);
    if let ("==" | "!=", Some(prefix)) = (operator, operand.strip_suffix(".*")) {
        return Some(vec![Clause::Prefix { numbers: parse_numbers(prefix)?, is_wanted: operator == "==" }]);
    }
    let numbers = parse_numbers(operand)?;
    let orderings: &[Ordering] = match operator {
        "==" => &[Equal],
        "!=" => &[Less, Greater],
        "<" => &[Less],
        "<=" => &[Less, Equal],
        ">" => &[Greater],
        ">=" => &[Greater, Equal],
        // Only the last number that is given may grow: `~=3.9.1` is `>=3.9.1, ==3.9.*`.
        "~=" if numbers.len() > 1 => {
            let prefix = Clause::Prefix { numbers: numbers[..numbers.len() - 1].into(), is_wanted: true };
            return Some(vec![prefix, Clause::Compare(numbers, &[Greater, Equal])]);
        }
        _ => return None,
    };
    Some(vec![Clause::Compare(numbers, orderings)])
}

fn parse_numbers(text: &str) -> Option<Vec<u64>> {
    text.split('.').map(|number| number.parse().ok()).collect()
}

impl Clause {
    fn admits(&self, version: &Version) -> bool {
        let padded = |numbers: &[u64], length| -> Vec<u64> {
            numbers.iter().copied().chain(iter::repeat(0)).take(length).collect()
        };
        let release = parse_numbers(&version.text).unwrap_or(version.numbers.into());
        match self {
            Self::Npm(alternatives) => {
                let [major, minor, patch] = version.numbers;
                let version = (major, minor, patch).into();
                alternatives.iter().any(|all| all.iter().all(|comparator| comparator.satisfies(&version)))
            }
            Self::Compare(numbers, orderings) => {
                let length = numbers.len().max(release.len());
                orderings.contains(&padded(&release, length).cmp(&padded(numbers, length)))
            }
            Self::Prefix { numbers, is_wanted } => (padded(&release, numbers.len()) == *numbers) == *is_wanted,
            Self::Text(text) => version.text == *text,
        }
    }
}

impl VersionRequest {
    pub fn parse(request: &str) -> Self {
        match request.trim().to_lowercase().as_str() {
            "" | "*" => Self::Default,
            "latest" => Self::Latest,
            text => Self::Matching {
                text: text.into(),
                clauses: if text.len() < LONGEST_RANGE { parse_range(text) } else { None },
            },
        }
    }

    /// Chooses among `offered`, whose first is the default.
    pub fn choose<'a, T>(&self, offered: &'a [T], version: impl Fn(&T) -> &Version) -> Option<&'a T> {
        let fits = |version: &Version| match self {
            Self::Default | Self::Latest => true,
            Self::Matching { text, clauses } => {
                version.text == *text
                    || clauses.as_ref().is_some_and(|clauses| clauses.iter().all(|clause| clause.admits(version)))
            }
        };
        match self {
            Self::Default => offered.first(),
            _ => offered.iter().filter(|one| fits(version(one))).max_by_key(|one| version(one).numbers),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::string::string_regex;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_kind_of_request_is_met() {
        let offered =
            ["Python 3.11.7", "3.9.18", "x86_64 v3.12.1", "3.1.4"].map(|output| Version::find(output).unwrap());
        let choose =
            |request| VersionRequest::parse(request).choose(&offered, |version| version).map(Version::to_string);
        for (request, chosen) in [
            ("", "3.11.7"),
            (" * ", "3.11.7"),
            ("Latest", "3.12.1"),
            ("3", "3.12.1"),
            ("3.1", "3.1.4"),
            ("3.9.18", "3.9.18"),
            ("v3.9", "3.9.18"),
            ("3.x", "3.12.1"),
            (">=3.9 <3.12", "3.11.7"),
            (">=3.9,<3.11", "3.9.18"),
            ("==3.11.*", "3.11.7"),
        ] {
            assert_eq!(choose(request).as_deref(), Some(chosen), "{request}");
        }
        for request in ["9.9", "3.10", "newest", "3.11.8", "99999999999999999999999"] {
            assert_eq!(choose(request), None, "{request}");
        }
    }

    #[test]
    fn ranges_admit_what_pip_and_npm_admit() {
        let mut lines = include_str!("version_ranges.txt").lines().filter(|line| !line.starts_with('#'));
        let versions: Vec<_> = lines.next().unwrap().split(' ').map(|text| Version::find(text).unwrap()).collect();
        let mut wrong = Vec::new();
        for (expected, range) in lines.map(|line| line.split_once(' ').unwrap()) {
            let admits = |version| VersionRequest::parse(range).choose(&[version], |version| *version).is_some();
            let actual: String = versions.iter().map(|version| if admits(version) { 'x' } else { '.' }).collect();
            if actual != expected {
                wrong.push(format!("{range}: {actual}, not {expected}"));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    /// Operators, numbers at the edges of their types and stray characters, in any order.
    const NEARLY_A_RANGE: &str = concat!(
        r"([<>=!~^]{1,3}|[0-9]{1,2}(\.([0-9]{1,2}|[x*])){0,3}|9007199254740993|1844674407370955161[56]",
        r"|[ ,.v*+-]| - |\|\||-rc\.1|(?s:.)){0,12}",
    );

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 10 * ProptestConfig::default().cases,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn fuzzed_versions_and_ranges_are_read_or_match_nothing(text in string_regex(NEARLY_A_RANGE).unwrap()) {
            let offered = ["3.11.7", "0.0.1", "18446744073709551615.1"].map(|output| Version::find(output).unwrap());
            VersionRequest::parse(&text).choose(&offered, |version| version);
            if let Some(found) = Version::find(&text) {
                prop_assert!(VersionRequest::parse(&found.text).choose(&[&found], |version| version).is_some());
            }
        }
    }
}
