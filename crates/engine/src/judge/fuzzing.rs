//! Mutated records and signatures, taken as far through the judge as they go.

use serde_json::json;
use tollbox_fuzz::fuzz;
use tollbox_languages::Catalogue;

use super::compare::{self, Rules};
use super::harness::{self, Event};
use super::{arguments, function};
use crate::{Case, Compare, Error, Expectation, Input};

#[test]
fn a_fuzzed_record_is_read_and_compared() {
    let records = [
        "{\"test\":{\"name\":\"a\",\"result\":\"fail\",\"message\":\"b\"}}\n{\"end\":true}\n".into(),
        json!({ "threw": { "types": ["ValueError"], "message": "no" } }).to_string(),
        json!({ "returned": [1, 2.5e10, "NaN", { "a": [null, true] }, "é 1.0\n2"] }).to_string(),
        json!({ "returned": { "\0set": [1, [2], { "\0set": [3.0] }] } }).to_string(),
        json!({ "returned": 1e9 }).to_string(),
    ];
    let rules = [None, Some(Compare::Exact), Some(Compare::Tokens), Some(Compare::Unordered)];
    let (rules, other) = (rules.map(|compare| Rules::new(compare, None).unwrap()), json!("no record holds this"));
    fuzz(&records, 3000, |record| {
        for event in harness::read(record) {
            let Event::Returned(value) = event else { continue };
            let (plain, text) = (compare::plain(value.clone()), compare::as_text(&value));
            for rules in &rules {
                assert_eq!((rules.values(&plain, &value), rules.texts(&text, &text)), (None, None));
                assert!(rules.values(&other, &value).is_some());
                _ = [json!(1), json!([1.5, 2])].map(|expected| rules.values(&expected, &value));
            }
        }
    });
}

#[test]
fn a_fuzzed_signature_is_outlined_and_its_glue_is_written() {
    let catalogue = Catalogue::load("/nonexistent".as_ref()).unwrap();
    let inputs = [json!([[1], 2]), json!({ "xs": [1] }), json!([]), json!(null)];
    let cases =
        inputs.map(|input| Case { name: None, input: Input::Value(input), expectation: Expectation::Value(json!(1)) });
    for (language, code) in [
        (
            "python",
            "class Solution:\n  async def f(self, xs: List[int], *r, n=1) -> int:\n    \"\"\":type n: int\"\"\"\n    return g(n)\nimport a",
        ),
        (
            "javascript",
            "/** @param {number[]} xs */\nexport const f = async (xs, { a } = {}, ...r) => g(xs);\nclass A { static #b(c) {} }",
        ),
        (
            "typescript",
            "export function f<T>(xs: Array<T>, n?: number, ...r: [string, T][]): Map<string, T> { return g(); }",
        ),
        (
            "c",
            "#include <a.h>\nstatic int *f(const int *xs, int xsSize, char s[], int *returnSize) { return 0; }\nint main() {}",
        ),
        (
            "cpp",
            "namespace n { class Solution { public: std::map<int, int> f(const vector<vector<int>>& xs, int n = 1) {} }; }",
        ),
        (
            "java",
            "package a.b;\npublic class Solution { public <T> int[] f(List<List<T>> xs, int... n) { return g(); } }",
        ),
        (
            "csharp",
            "namespace A { public class Solution { public IList<int?> F(int[][] xs, params string[] n) => G(); } }",
        ),
        (
            "go",
            "package a\nimport \"fmt\"\nfunc (s *S) f(xs, ys [][]int, n ...map[string]int) (int, error) { return g() }",
        ),
        (
            "rust",
            "impl Solution { pub fn f<'a>(&self, mut xs: &'a [Vec<i32>], n: Option<Box<ListNode>>) -> (u8, f64) { g() } }",
        ),
        ("kotlin", "package a\nclass Solution { fun <T> f(xs: List<T?>, vararg n: Int = 1): IntArray = g() }"),
        ("ruby", "# @param {Integer[]} xs\nclass Solution\n  def self.f(xs, n = 1, *r, k:) = g(n)\nend"),
        (
            "php",
            "<?php namespace A;\nclass Solution { /** @param int[] $xs */ public function f(?array &$xs, ...$n): int { g(); } }",
        ),
    ] {
        let language = catalogue.find(language).unwrap();
        let call = language.call.as_ref().unwrap();
        fuzz(&[code], 40, |code| {
            let code = String::from_utf8_lossy(code);
            let outline = harness::outline(language, "code", &code).unwrap();
            let Ok(Some(function)) = function::choose(&outline, &code, None, call.dynamic) else { return };
            assert_eq!(arguments::read(&cases, &function, call).len(), cases.len());
            let context =
                || Ok(minijinja::context! { function, code => harness::described(&outline, &code), result_from => () });
            if let Err(error @ Error::Internal(_)) = harness::lay_out(language, Vec::new(), &[], &call.glue, context) {
                panic!("{error}");
            }
        });
    }
}
