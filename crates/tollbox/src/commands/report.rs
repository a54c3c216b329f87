//! A verdict as a test runner shows it: for a person, or as JUnit XML.

use std::path::Path;
use std::time::Duration;

use console::style;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{items, say, text};

const MOST_DIFF_LINES: usize = 60;

pub struct Report {
    pub passed: bool,
    title: String,
    rows: Vec<Row>,
    /// What the tests or the compiler printed.
    output: String,
}

struct Row {
    name: String,
    mark: Mark,
    message: String,
    /// The expected text and the actual one.
    contrast: Option<[String; 2]>,
    output: String,
    time: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Pass,
    Fail,
    Skip,
}

impl Report {
    /// Of `/verify`'s answer, or a project's.
    pub fn of_verification(tests: &Path, answer: &Value) -> Self {
        let (title, passed) = (tests.display().to_string(), answer["verdict"] == "pass");
        let row = |name: &str, mark, message: &Value| Row {
            name: name.into(),
            mark,
            message: text(message).into(),
            contrast: None,
            output: String::new(),
            time: Duration::ZERO,
        };
        let named = items(&answer["tests"]).iter().map(|test| {
            let mark = match text(test.get("result").unwrap_or(&test["status"])) {
                "pass" => Mark::Pass,
                "skip" => Mark::Skip,
                _ => Mark::Fail,
            };
            Row { time: duration(test), ..row(text(&test["name"]), mark, &test["message"]) }
        });
        let mut rows: Vec<_> = named.collect();
        // The file is a test too, when no named one carries its verdict.
        let mark = if passed { Mark::Pass } else { Mark::Fail };
        if rows.iter().all(|row| row.mark != mark) {
            rows.push(Row { time: duration(answer), ..row(&title, mark, &answer["reason"]) });
        }
        Self { passed, title, rows, output: streams(answer) }
    }

    pub fn of_cases(cases: &Path, data: &Value) -> Self {
        let row = |case: &Value| {
            let call = || {
                format!(
                    "{}({})",
                    text(&data["function"]),
                    Vec::from_iter(items(&case["args"]).iter().map(Value::to_string)).join(", ")
                )
            };
            let input = if case["args"].is_array() {
                call()
            } else {
                case.get("input").map(Value::to_string).unwrap_or_default()
            };
            let name = case["name"]
                .as_str()
                .map_or_else(|| format!("#{} {}", case["index"], console::truncate_str(&input, 70, "…")), String::from);
            let is_fed = data["mode"] == "stdin";
            let show = |value: &Value| value.as_str().filter(|_| is_fed).map_or(format!("{value:#}"), String::from);
            Row {
                name,
                mark: match text(&case["status"]) {
                    "ok" => Mark::Pass,
                    "skipped" => Mark::Skip,
                    _ => Mark::Fail,
                },
                message: text(&case["message"]).into(),
                contrast: (case["status"] == "wrong_answer" && case.get("actual").is_some())
                    .then(|| [&case["expected"], &case["actual"]].map(show)),
                output: if is_fed { text(&case["stderr"]).into() } else { streams(case) },
                time: duration(case),
            }
        };
        let output = if data["compile"]["exitCode"] == 0 { String::new() } else { streams(&data["compile"]) };
        let rows = items(&data["results"]).iter().map(row).collect();
        Self { passed: data["verdict"] == "pass", title: cases.display().to_string(), rows, output }
    }

    pub fn print(&self) {
        if !self.output.is_empty() {
            say(format_args!("{}\n", inert(self.output.trim_end())));
        }
        self.rows.iter().for_each(Row::print);
        let count = |mark| self.rows.iter().filter(|row| row.mark == mark).count();
        let skipped =
            Some(count(Mark::Skip)).filter(|&skipped| skipped > 0).map(|skipped| format!(", {skipped} skipped"));
        let verdict = if self.passed { style("PASS").green() } else { style("FAIL").red() }.bold();
        say(format_args!(
            "\n{verdict} {} passed, {} failed{}",
            count(Mark::Pass),
            count(Mark::Fail),
            skipped.unwrap_or_default()
        ));
    }

    pub fn junit(&self) -> anyhow::Result<String> {
        let mut suite = TestSuite::new(&self.title);
        suite.set_system_out(&self.output).add_test_cases(self.rows.iter().map(|row| {
            let mut status = match row.mark {
                Mark::Pass => TestCaseStatus::success(),
                Mark::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Mark::Skip => TestCaseStatus::skipped(),
            };
            status.set_message(&row.message);
            let mut case = TestCase::new(&row.name, status);
            case.set_classname(&self.title).set_time(row.time).set_system_out(&row.output);
            case
        }));
        let xml = quick_junit::Report::new("tollbox").add_test_suite(suite).to_string()?;
        Ok(xml.replace(|c| !is_xml_char(c), "\u{fffd}"))
    }
}

impl Row {
    fn print(&self) {
        let mark = match self.mark {
            Mark::Pass => style("ok  ").green(),
            Mark::Fail => style("FAIL").red(),
            Mark::Skip => style("skip").yellow(),
        };
        say(format_args!("{mark} {}", inert(&self.name)));
        if self.mark != Mark::Fail {
            return;
        }
        inert(&self.message).lines().for_each(|line| say(format_args!("     {line}")));
        if let Some(contrast) = &self.contrast {
            let [expected, actual] = contrast.each_ref().map(|side| inert(side.trim_end()) + "\n");
            say(format_args!("     {} {}", style("- expected").green(), style("+ actual").red()));
            let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&expected, &actual);
            let hunks = diff.grouped_ops(2);
            for change in
                hunks.iter().flatten().flat_map(|operation| diff.iter_changes(operation)).take(MOST_DIFF_LINES)
            {
                let line = style(format!("     {} {}", change.tag(), change.value().trim_end()));
                say(match change.tag() {
                    ChangeTag::Delete => line.green(),
                    ChangeTag::Insert => line.red(),
                    ChangeTag::Equal => line.dim(),
                });
            }
        }
        inert(&self.output).lines().for_each(|line| say(style(format!("     | {line}")).dim()));
    }
}

pub fn print_warnings(answer: &Value) {
    items(&answer["warnings"]).iter().for_each(|warning| eprintln!("tollbox: {}", inert(text(warning))));
}

/// XML 1.0 cannot hold any other character, even as a reference. `quick_junit` removes only control characters.
fn is_xml_char(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

/// A submission must not be able to redraw the terminal, and so its own verdict.
fn inert(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "")
}

fn streams(run: &Value) -> String {
    [text(&run["stdout"]), text(&run["stderr"])].concat()
}

fn duration(run: &Value) -> Duration {
    Duration::from_millis(run["durationMs"].as_u64().unwrap_or(0))
}
