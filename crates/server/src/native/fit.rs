//! Cuts an answer down to a size. Verdicts and counts always stay.

use std::io;

use bytes::Bytes;
use tollbox_engine::{Answer, Artifact, CaseResult, Compile, Json, Outcome, clip};

use super::answers::{Body, render};
use crate::http::ApiError;
use crate::route::Route;

/// Below this, texts would say nothing, so whole lists are left out.
const MIN_TEXT_BYTES: usize = 64;

/// Renders `answer` in `room` bytes, by halving what any one text or value may take until the whole fits.
pub fn render_within(route: Route, mut answer: Answer, room: usize) -> Result<Bytes, ApiError> {
    let mut longest = room;
    while !fits(route, &answer, room) && longest >= MIN_TEXT_BYTES {
        longest /= 2;
        Cut { longest }.answer(&mut answer);
    }
    render(route, &answer)
}

fn fits(route: Route, answer: &Answer, room: usize) -> bool {
    struct Room(usize);
    impl io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    serde_json::to_writer(Room(room), &Body::of(route, answer)).is_ok()
}

/// Each method cuts what a job wrote to `longest` bytes apiece, and returns whether it had to.
#[derive(Clone, Copy)]
struct Cut {
    longest: usize,
}

impl Cut {
    fn answer(self, answer: &mut Answer) {
        match answer {
            Answer::Ran(outcome) => self.outcome(outcome),
            Answer::Verified(verification) => {
                let tests = self.list(&mut verification.tests, |test| self.texts(&mut test.message));
                verification.outcome.truncated |= tests | self.texts([&mut verification.reason]);
                self.outcome(&mut verification.outcome);
            }
            Answer::Tested(report) => {
                report.truncated |= self.list(&mut report.results, |case| self.case(case))
                    | self.compile(&mut report.compile)
                    | self.texts(report.judge_error.iter_mut().chain(&mut report.warnings));
            }
        }
    }

    fn outcome(self, outcome: &mut Outcome) {
        outcome.truncated |= self.texts(
            [&mut outcome.stdout, &mut outcome.stderr]
                .into_iter()
                .chain(&mut outcome.message)
                .chain(&mut outcome.warnings),
        ) | self.compile(&mut outcome.compile)
            | self.artifacts(&mut outcome.artifacts);
    }

    fn case(self, case: &mut CaseResult) -> bool {
        let values = [&mut case.input, &mut case.expected, &mut case.actual].into_iter().chain(&mut case.args);
        let nulled = values.filter(|value| value.text().len() > self.longest).map(std::mem::take::<Json>).count();
        let was_cut = (nulled > 0)
            | self.texts([&mut case.stdout, &mut case.stderr].into_iter().chain(&mut case.message))
            | self.artifacts(&mut case.artifacts);
        case.truncated |= was_cut;
        was_cut
    }

    fn compile(self, compile: &mut Option<Compile>) -> bool {
        self.texts(compile.iter_mut().flat_map(|compile| [&mut compile.stdout, &mut compile.stderr]))
    }

    fn artifacts(self, artifacts: &mut Vec<Artifact>) -> bool {
        artifacts.extract_if(.., |artifact| artifact.json_size() > self.longest).count() > 0
    }

    fn texts<'a>(self, texts: impl IntoIterator<Item = &'a mut String>) -> bool {
        texts.into_iter().fold(false, |was_cut, text| clip(text, self.longest) | was_cut)
    }

    fn list<T>(self, items: &mut Vec<T>, cut: impl Fn(&mut T) -> bool) -> bool {
        if self.longest < MIN_TEXT_BYTES {
            return !std::mem::take(items).is_empty();
        }
        items.iter_mut().fold(false, |was_cut, item| cut(item) | was_cut)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tollbox_engine::{CaseStatus, Encoding, Mode, Status, TestReport, Verdict};

    use super::*;

    fn fitted(route: Route, answer: Answer, room: usize) -> Value {
        let body = render_within(route, answer, room).unwrap();
        assert!(body.len() <= room);
        serde_json::from_slice(&body).unwrap()
    }

    #[test]
    fn output_keeps_its_head_and_tail_and_small_artifacts_stay() {
        let artifact =
            |content| Artifact { name: "a".into(), media_type: "b".into(), encoding: Encoding::Utf8, content };
        let outcome = Outcome {
            stdout: format!("head{}tail", "é\0".repeat(9000)),
            artifacts: vec![artifact("x".repeat(9000)), artifact("small".into())],
            ..Outcome::default()
        };
        let answer = fitted(Route::Execute, Answer::Ran(outcome), 4000);
        let stdout = answer["stdout"].as_str().unwrap();
        assert!(stdout.starts_with("head") && stdout.ends_with("tail"));
        assert_eq!((&answer["artifacts"], &answer["truncated"]), (&json!([artifact("small".into())]), &json!(true)));
    }

    #[test]
    fn a_verdict_outlasts_its_cases() {
        let status = CaseStatus::Ran(Status::Ok);
        let case = || CaseResult { passed: true, status, actual: Json::of(&vec![1; 999]), ..CaseResult::default() };
        let report = |room| {
            let report = TestReport {
                verdict: Verdict::Pass,
                total: 100,
                passed: 100,
                failed: 0,
                language: "python".into(),
                version: "3".into(),
                mode: Mode::Function,
                function: None,
                results: std::iter::repeat_with(case).take(100).collect(),
                groups: Default::default(),
                compile: None,
                judge_error: None,
                warnings: Vec::new(),
                truncated: false,
            };
            fitted(Route::Test, Answer::Tested(report), room)["data"].take()
        };
        let short = report(30_000);
        let cases = short["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|case| json!([case["passed"], case["actual"], case["truncated"]]));
        assert_eq!(Vec::from_iter(cases), vec![json!([true, null, true]); 100]);
        let bare = report(900);
        assert_eq!(json!([bare["verdict"], bare["results"], bare["truncated"]]), json!(["pass", [], true]));
    }
}
