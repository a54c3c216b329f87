//! What must hold for any input to the readers of source code and of results. `scripts/fuzz` searches for exceptions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use bytes::Bytes;
use tollbox_languages::{Catalogue, Outliner};

use crate::analysis::{Refusal, Request, Subject, analyze};
use crate::compare::{self, Compare, Rules};
use crate::execute::harness::{Event, Record};
use crate::json::Json;

/// The input is a language's name on one line, and then source code. It may be refused, but never as our own fault.
pub fn outline(input: &[u8]) {
    static CATALOGUE: LazyLock<Catalogue> =
        LazyLock::new(|| Catalogue::load("/nonexistent".as_ref()).expect("the built-in catalogue"));
    thread_local!(static OUTLINERS: RefCell<HashMap<String, Outliner>> = RefCell::default());

    let text = String::from_utf8_lossy(input);
    let Some((name, code)) = text.split_once('\n') else { return };
    let Some(language) = CATALOGUE.languages().iter().find(|language| language.name == name) else { return };
    let call = language.call.iter().flat_map(|call| {
        [vec![], vec!["Solution", "f"]].map(|design| {
            let (name, result_from, is_dynamic) = (None, None, call.dynamic);
            (&call.glue, Subject::Call { name, result_from, is_dynamic, is_optional: false, design })
        })
    });
    let middle = code.floor_char_boundary(code.len() / 2);
    let tests = language.verify.iter().flat_map(|verify| {
        [Subject::Tests(code), Subject::Joined(code, middle)].map(|subject| (&verify.glue, subject))
    });
    for (glue, subject) in call.chain(tests) {
        let request = Request::new(language, glue, "code", code, subject).expect("a short source");
        OUTLINERS.with_borrow_mut(|outliners| {
            let compile = || Outliner::new(&request.grammar).expect("a built-in grammar");
            let refusal = analyze(outliners.entry(name.into()).or_insert_with(compile), &request).err();
            assert!(!matches!(refusal, Some(Refusal::Internal(_))), "{refusal:?} for {text}");
        });
    }
}

/// The input is a harness's record. Each result in it equals itself, as the caller is shown it.
pub fn record(input: &[u8]) {
    let mut previous = Json::default();
    Record::from(Bytes::copy_from_slice(input)).read(|event| {
        let Event::Returned(value) = event else { return };
        let (plain, text) = (compare::plain(&value).expect("a small value"), compare::as_text(value.node()));
        let longer = Json::of(&[&plain, &plain]);
        for compare in [None, Some(Compare::Exact), Some(Compare::Tokens), Some(Compare::Unordered)] {
            let rules = Rules { compare, tolerance: None, ignore_case: false, validator: None };
            // No set equals an exact list.
            let result = if compare == Some(Compare::Exact) { &plain } else { &value };
            assert_eq!(compare::value_difference(rules, plain.node(), result.node()), Ok(None));
            assert_eq!(compare::text_difference(rules, &text, &text), Ok(None));
            assert!(matches!(compare::value_difference(rules, longer.node(), value.node()), Ok(Some(_))));
            assert!(compare::value_difference(rules, previous.node(), value.node()).is_ok());
            assert!(compare::text_difference(rules, &compare::as_text(previous.node()), &text).is_ok());
        }
        previous = plain;
    });
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::TestRunner;

    use super::*;
    use crate::testing::config;

    /// Checks each seed of a target, with stretches of it replaced by other stretches.
    fn splice_seeds(target: &str, cases: u32, check: fn(&[u8])) {
        let folder = format!("{}/../../fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"));
        let edits = prop::collection::vec(prop::array::uniform2((any::<Index>(), 0..8usize)), 0..4);
        let stretch = |text: &[u8], (start, length): (Index, usize)| {
            let start = start.index(text.len() + 1);
            start..text.len().min(start + length)
        };
        for seed in fs::read_dir(folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()) {
            let spliced = TestRunner::new(ProptestConfig { cases, ..config() }).run(&edits, |edits| {
                let mut input = seed.clone();
                for [to, from] in edits {
                    input.splice(stretch(&input, to), seed[stretch(&seed, from)].iter().copied());
                }
                check(&input);
                Ok(())
            });
            spliced.unwrap();
        }
    }

    #[test]
    fn a_damaged_signature_is_outlined_and_its_glue_is_written() {
        splice_seeds("outline", 40, outline);
    }

    #[test]
    fn a_damaged_record_is_read_and_compared() {
        splice_seeds("record", 1000, record);
    }
}
