//! Picks the reader of a report.

use super::report::{Sink, Unfinished};
use super::{go, jest, junit, libtest};

/// The file's extension tells its format. A runner's report is made empty as the runner starts.
pub fn read(name: &str, content: &[u8], sink: Sink) -> Result<(), Unfinished> {
    let text = String::from_utf8_lossy(content);
    if text.trim().is_empty() {
        return Err(Unfinished("the runner did not finish its report"));
    }
    match name.rsplit('.').next() {
        Some("gotest") => go::read(&text, sink),
        Some("jest") => jest::read(&text, sink),
        Some("libtest") => libtest::read(&text, sink),
        _ => junit::read(&text, sink),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reports::Entry;

    fn entries(name: &str, text: &str) -> (Vec<String>, bool) {
        let mut entries = Vec::new();
        let read = read(name, text.as_bytes(), &mut |entry| {
            entries.push(match entry {
                Entry::Test(it) => {
                    format!("{} {:?} {:?} {:?}", it.name, it.result, it.message, it.duration_ms).replace('"', "")
                }
                Entry::Failure(cause) => cause,
            });
        });
        (entries, read.is_ok())
    }

    const XML: &str = r#"<?xml version="1.0"?><testsuites><testsuite><testcase classname="a" name="b&amp;c" time="0.5"/>
        <testcase name="d"><failure>1 &lt; 2<![CDATA[ <x>]]></failure><system-out>noise</system-out></testcase>
        <testcase name="e"><skipped message="later"/></testcase></testsuite></testsuites>"#;
    const GO: &str = r#"{"Action":"run","Package":"p","Test":"TestA"}
{"Action":"output","Package":"p","Test":"TestA","Output":"=== RUN   TestA\n"}
{"Action":"output","Package":"p","Test":"TestA","Output":"    a_test.go:3: no\n"}
{"Action":"fail","Package":"p","Test":"TestA","Elapsed":0.25}
{"Action":"fail","Package":"p"}"#;
    const JEST: &str = r#"{"testResults":[{"status":"passed","assertionResults":[{"fullName":"a","status":"pending"}]},
        {"name":"/box/b.js","status":"failed","message":"no module","assertionResults":[]}]}"#;
    const LIBTEST: &str = "running 3 tests\ntest a ... FAILED\ntest b ... ignored, slow\ntest c ... noise\nok\n\nfailures:\n\n\
        ---- a stdout ----\npanicked\n\nfailures:\n    a\n\ntest result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured";

    #[test]
    fn each_format_gives_its_tests() {
        for (name, text, expected) in [
            (
                "a.xml",
                XML,
                &["a.b&c Pass None Some(500)", "d Fail Some(1 < 2 <x>) None", "e Skip Some(later) None"][..],
            ),
            ("a.gotest", GO, &["p.TestA Fail Some(a_test.go:3: no) Some(250)", "The package p failed."]),
            ("a.jest", JEST, &["a Skip None None", "b.js Fail Some(no module) None"]),
            ("a.libtest", LIBTEST, &["a Fail Some(panicked) None", "b Skip Some(slow) None", "c Pass None None"]),
        ] {
            assert_eq!(entries(name, text), (Vec::from_iter(expected.iter().map(|it| it.to_string())), true));
        }
    }

    #[test]
    fn a_report_that_is_cut_anywhere_is_unfinished() {
        let counted = LIBTEST.find(" failed;").unwrap();
        for (name, text) in [("a.xml", XML), ("a.gotest", GO), ("a.jest", JEST), ("a.libtest", &LIBTEST[..counted])] {
            (0..text.len()).for_each(|end| assert!(!entries(name, &text[..end]).1, "{}", &text[..end]));
        }
    }
}
