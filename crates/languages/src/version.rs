use std::fmt;
use std::sync::LazyLock;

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
pub enum VersionWish {
    /// Empty or `*`: the language's default.
    Default,
    Latest,
    /// Exact, a prefix or a range, in npm's syntax or pip's. The newest that fits is used.
    Matching {
        text: String,
        range: Option<Range>,
    },
}

impl VersionWish {
    pub fn parse(wish: &str) -> Self {
        match wish.trim().to_lowercase().as_str() {
            "" | "*" => Self::Default,
            "latest" => Self::Latest,
            text => {
                let as_npm = || text.replace(',', " ").replace("==", "=").replace("~=", "^");
                Self::Matching {
                    text: text.into(),
                    range: (text.len() < 100).then(|| Range::parse(as_npm()).ok()).flatten(),
                }
            }
        }
    }

    /// Chooses among `offered`, whose first is the default.
    pub fn choose<'a, T>(&self, offered: &'a [T], version: impl Fn(&T) -> &Version) -> Option<&'a T> {
        let fits = |version: &Version| match self {
            Self::Default | Self::Latest => true,
            Self::Matching { text, range } => {
                let [major, minor, patch] = version.numbers;
                version.text == *text
                    || range.as_ref().is_some_and(|range| range.satisfies(&(major, minor, patch).into()))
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
    use super::*;

    #[test]
    fn every_kind_of_wish_is_met() {
        let offered =
            ["Python 3.11.7", "3.9.18", "x86_64 v3.12.1", "3.1.4"].map(|output| Version::find(output).unwrap());
        let choose = |wish| VersionWish::parse(wish).choose(&offered, |version| version).map(Version::to_string);
        for (wish, chosen) in [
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
            assert_eq!(choose(wish).as_deref(), Some(chosen), "{wish}");
        }
        for wish in ["9.9", "3.10", "newest", "3.11.8", "99999999999999999999999"] {
            assert_eq!(choose(wish), None, "{wish}");
        }
    }

    #[test]
    fn fuzzed_versions_and_ranges_are_read_or_match_nothing() {
        let offered = ["3.11.7", "0.0.1", "18446744073709551615.1"].map(|output| Version::find(output).unwrap());
        let samples = [">=3.9 <3.12", "~=3.11", "^0.0.1 || 3.x", "1.2.3 - 4", "3.11.7-rc.1+build", "~>1.2", ">1 <=2.*"];
        tollbox_fuzz::fuzz(&samples, 5000, |text| {
            let text = String::from_utf8_lossy(text);
            VersionWish::parse(&text).choose(&offered, |version| version);
            if let Some(found) = Version::find(&text) {
                assert!(VersionWish::parse(&found.text).choose(&[&found], |version| version).is_some());
            }
        });
    }
}
