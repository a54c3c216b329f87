//! testlib's and Kattis's conventions: where a checker or an interactor finds its files, and what its exit means.

use tollbox_sandbox::{File, Wanted};

use crate::answer::{CaseStatus, Outcome, Status};
use crate::suite::Protocol;

pub const INPUT: &str = "/tmp/case/input";
pub const ANSWER: &str = "/tmp/case/answer";
/// A testlib checker reads the submission's output here, and a testlib interactor writes what its checker is to read.
pub const OUTPUT: &str = "/tmp/case/output";
const FEEDBACK: &str = "/tmp/case/feedback/";
const FEEDBACK_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Checker,
    Interactor,
}

/// What a judge made of one case.
#[derive(Debug, Default, PartialEq)]
pub struct Judgement {
    pub failure: Option<(CaseStatus, String)>,
    /// The share of the case's points that it awarded, if it named one.
    pub fraction: Option<f64>,
}

impl Role {
    pub fn name(self) -> &'static str {
        if self == Self::Checker { "checker" } else { "interactor" }
    }
}

impl Judgement {
    pub fn is_judges_fault(&self) -> bool {
        matches!(self.failure, Some((CaseStatus::JudgeError, _)))
    }
}

pub fn arguments(protocol: Protocol) -> [&'static str; 3] {
    match protocol {
        Protocol::Testlib => [INPUT, OUTPUT, ANSWER],
        Protocol::Kattis => [INPUT, ANSWER, FEEDBACK],
    }
}

/// A file that makes the feedback folder exist, and the files to bring back from it.
pub fn feedback() -> (File, Wanted) {
    let names = ["judgemessage.txt", "teammessage.txt", "judgeerror.txt", "score.txt", "score_multiplier.txt"];
    let wanted = Wanted::new(names.map(|name| [FEEDBACK, name].concat()).into(), FEEDBACK_BYTES);
    (File::new([FEEDBACK, ".keep"].concat(), ""), wanted)
}

/// Whether an interactor that exits with this code has let the submission finish.
pub fn accepts(protocol: Protocol, code: i32) -> bool {
    match protocol {
        Protocol::Testlib => matches!(code, 0 | 7),
        Protocol::Kattis => code == 42,
    }
}

/// `worth` is the points that the case can earn. With `is_secret`, only what a judge means for a submitter is quoted.
pub fn judgement(
    (protocol, role): (Protocol, Role),
    outcome: &Outcome,
    feedback: &[File],
    worth: f64,
    is_secret: bool,
) -> Judgement {
    let file = |name: &str| {
        let file = feedback.iter().find(|file| file.path.strip_prefix(FEEDBACK) == Some(name))?;
        Some(String::from_utf8_lossy(&file.content).trim().to_owned()).filter(|text| !text.is_empty())
    };
    let (code, stderr) = (outcome.exit_code, outcome.stderr.trim());
    let has_exited = matches!(outcome.status, Status::Ok | Status::RuntimeError) && outcome.signal.is_none();
    let for_judges = || file("judgeerror.txt").or_else(|| file("judgemessage.txt")).filter(|_| !is_secret);
    let said = for_judges().or_else(|| file("teammessage.txt"));
    let said = said.as_deref().unwrap_or(if is_secret { verdict_line(stderr) } else { stderr });
    let verdict = match protocol {
        // What follows a semicolon is advice on a submission's limits.
        _ if !has_exited => {
            Err(outcome.message.iter().flat_map(|it| it.split([';', '.']).next()).chain(["."]).collect())
        }
        Protocol::Testlib => testlib(code, stderr),
        Protocol::Kattis => kattis(code, file("score_multiplier.txt"), file("score.txt"), worth),
    };
    let who = role.name();
    let (failure, fraction) = match verdict {
        Ok((true, fraction)) => (None, fraction),
        Ok((false, fraction)) if said.is_empty() => {
            (Some((CaseStatus::WrongAnswer, format!("The {who} rejected the answer."))), fraction)
        }
        Ok((false, fraction)) => {
            (Some((CaseStatus::WrongAnswer, format!("The {who} rejected the answer: {said}"))), fraction)
        }
        Err(fault) => (Some((CaseStatus::JudgeError, format!("The {who} failed. {fault} {said}").trim().into())), None),
    };
    Judgement { failure, fraction }
}

/// Whether the answer is accepted, with its fraction; or how the judge broke the protocol.
type Verdict = Result<(bool, Option<f64>), String>;

/// What follows testlib's first verdict may quote the submission's output.
fn verdict_line(stderr: &str) -> &str {
    let starts = ["ok ", "wrong ", "FAIL ", "points ", "partially correct (", "unexpected eof "];
    stderr.lines().find(|line| starts.iter().any(|start| line.starts_with(start))).unwrap_or_default()
}

fn testlib(code: i32, stderr: &str) -> Verdict {
    let line = verdict_line(stderr);
    let partial = |fraction: f64| Ok((fraction == 1.0, Some(fraction)));
    match code {
        // `_pc(n)` exits with n.
        0..=100 if line.starts_with(&format!("partially correct ({code})")) => partial(f64::from(code) / 100.0),
        0 => Ok((true, None)),
        1 | 2 | 4 | 8 => Ok((false, None)),
        7 => match line.strip_prefix("points ").and_then(|rest| rest.split_whitespace().next()?.parse().ok()) {
            Some(fraction @ 0.0..=1.0) => partial(fraction),
            _ => Err("Its points must be a fraction of the case's, from 0 to 1.".into()),
        },
        3 => Err("It exited with code 3, which blames the test or itself.".into()),
        _ => Err(format!("It exited with code {code}; under testlib's protocol, 0 accepts and 1 rejects.")),
    }
}

fn kattis(code: i32, multiplier: Option<String>, score: Option<String>, worth: f64) -> Verdict {
    match (code, multiplier, score) {
        (43, ..) => Ok((false, None)),
        (42, None, None) => Ok((true, None)),
        (42, Some(multiplier), _) => match multiplier.parse() {
            Ok(fraction @ 0.0..=1.0) => Ok((true, Some(fraction))),
            _ => Err("Its score_multiplier.txt must hold a number from 0 to 1.".into()),
        },
        (42, None, Some(score)) => match score.parse::<f64>() {
            Ok(points @ 0.0..) => Ok((true, Some(if points < worth { points / worth } else { 1.0 }))),
            _ => Err("Its score.txt must hold a number, 0 or more.".into()),
        },
        _ => Err(format!("It exited with code {code}; under Kattis's protocol, 42 accepts and 43 rejects.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn testlibs_exits_and_points_are_read() {
        for (code, stderr, verdict) in [
            (0, "ok 1 number(s): \"3\"", Some((true, None))),
            (2, "wrong output format Expected integer", Some((false, None))),
            (7, "debugging\npoints 0.25 near enough", Some((false, Some(0.25)))),
            (7, "points 1", Some((true, Some(1.0)))),
            (0, "partially correct (0) nothing", Some((false, Some(0.0)))),
            (3, "partially correct (3) little", Some((false, Some(0.03)))),
            (1, "wrong answer found:\npartially correct (1)", Some((false, None))),
            (7, "points 50", None),
            (7, "points nan", None),
            (3, "FAIL the jury is wrong", None),
            (42, "", None),
        ] {
            assert_eq!(testlib(code, stderr).ok(), verdict, "{code} {stderr}");
        }
    }

    #[test]
    fn kattiss_exits_and_scores_are_read() {
        for (code, multiplier, score, verdict) in [
            (42, None, None, Some((true, None))),
            (43, None, Some("9"), Some((false, None))),
            (42, Some("0.5"), None, Some((true, Some(0.5)))),
            (42, None, Some("5"), Some((true, Some(0.25)))),
            (42, None, Some("25"), Some((true, Some(1.0)))),
            (42, Some("2"), None, None),
            (42, None, Some("-1"), None),
            (0, None, None, None),
        ] {
            assert_eq!(kattis(code, multiplier.map(Into::into), score.map(Into::into), 20.0).ok(), verdict);
        }
    }
}
