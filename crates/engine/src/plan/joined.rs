//! Joins code and tests into one program, for a language that has no harness.

use std::collections::HashMap;

use tollbox_languages::{Assertions, END_MARKER};

/// Bounds what a rewrite can add to the tests.
const MAX_REPLACEMENTS: usize = 1000;

pub struct Joined {
    pub source: String,
    /// A run that exits with 0 must also show that the tests reached their end.
    pub must_show_end: bool,
}

pub fn join(assertions: &Assertions, code: &str, tests: &str) -> Joined {
    let [mut code, mut tests] = [code, tests].map(|text| text.replace("\r\n", "\n"));
    let may_exit = |text: &str| assertions.exit.as_ref().is_some_and(|exit| exit.is_match(text));
    let only_tests_may_exit = may_exit(&tests) && !may_exit(&code);

    hoist_imports(assertions, &mut code, &mut tests);
    let calls = calls_of_unused_tests(assertions, &code, &tests);
    for rule in &assertions.rewrite {
        tests = rule.from.replacen(&tests, MAX_REPLACEMENTS, rule.to.replace("{end}", END_MARKER)).into();
    }
    let end = assertions.end.as_ref().map(|end| end.replace("{end}", END_MARKER));
    let ending = calls.into_iter().chain(end).map(|statement| statement + "\n");
    let source: String = [code, "\n".into(), tests, "\n".into()].into_iter().chain(ending).collect();
    let shows_end = assertions.reports_end || source.contains(END_MARKER);
    Joined { source, must_show_end: shows_end && !only_tests_may_exit }
}

/// Moves the tests' imports to the top of the code, and drops their own header.
fn hoist_imports(Assertions { import, header, .. }: &Assertions, code: &mut String, tests: &mut String) {
    let (Some(import), Some(header)) = (import, header) else { return };
    // Tests may come with no code, and be a whole program.
    if code.trim().is_empty() {
        return;
    }
    let imports = import.find_iter(tests).map(|line| line.as_str().trim_end().to_owned() + "\n");
    let top = header.find_iter(code).last().map_or(0, |header| header.end());
    code.insert_str(top, &imports.collect::<String>());
    *tests = header.replace_all(&import.replace_all(tests, ""), "").into();
}

fn calls_of_unused_tests(assertions: &Assertions, code: &str, tests: &str) -> Vec<String> {
    let Some(rule) = &assertions.test_function else { return Vec::new() };
    let defined = Vec::from_iter(rule.from.captures_iter(tests).take(MAX_REPLACEMENTS));
    let mut mentions: HashMap<_, _> = defined.iter().filter_map(|found| Some((found.get(1)?.as_str(), 0))).collect();
    for word in [code, tests].iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))) {
        mentions.entry(word).and_modify(|count| *count += 1);
    }
    let unused = defined.iter().filter(|found| found.get(1).is_some_and(|name| mentions[name.as_str()] == 1));
    unused.map(|found| rule.to.replace("${1}", &found[1])).collect()
}
