//! Runs `/api/test`: builds once, and runs each case in a fresh sandbox.

use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::case::Runner;
use super::executable::Executable;
use super::grade::{Failure, Grader};
use crate::answer::{CaseResult, CaseStatus, Compile, Outcome, Status, TestReport, Verdict};
use crate::error::{Result, internal};
use crate::job::{Case, Mode};
use crate::limits::{ALL_CASES, ANSWER_BYTES};
use crate::plan::{Method, Passing, TestPlan};
use crate::queue::Slot;
use crate::runtime::Runtime;

pub async fn run(
    TestPlan { program, method, rules, checker, cases, stop_on_failure }: TestPlan,
    runtime: Arc<Runtime>,
    checker_runtime: Option<Arc<Runtime>>,
    slot: &Slot,
    deadline: Option<Instant>,
) -> Result<TestReport> {
    let (room, stream_room) = (ANSWER_BYTES / cases.len(), program.limits.output_bytes);
    let grader = Grader { rules, is_fed: matches!(method, Method::Feed), room, stream_room };
    let checker = match (checker, checker_runtime) {
        (Some((program, callee)), Some(runtime)) => Some((Executable::new(program, runtime), callee)),
        (Some(_), None) => return Err(internal("the checker has no runtime")),
        (None, _) => None,
    };
    let mut runner = Runner { executable: Executable::new(program, runtime), method, grader, checker };
    let broken = runner.build(&slot.caller).await?;
    let deadline = deadline.into_iter().fold(Instant::now() + ALL_CASES, Instant::min);
    let results =
        run_cases(&runner, cases, slot, stop_on_failure, |stopped| turn(broken.as_ref(), stopped, deadline)).await?;
    Ok(report(runner, results, broken))
}

async fn run_cases(
    runner: &Runner,
    cases: Vec<(Case, Option<Passing>)>,
    slot: &Slot,
    stop_on_failure: bool,
    turn: impl Fn(bool) -> Result<Instant, Failure>,
) -> Result<Vec<CaseResult>> {
    let mut waiting = cases.into_iter().enumerate().peekable();
    let mut running = FuturesUnordered::new();
    let mut results: Vec<CaseResult> = Vec::new();
    let mut own_slot_is_free = true;
    loop {
        // Idle slots are borrowed for one case at a time, so that other callers never wait for a whole suite.
        while waiting.peek().is_some() {
            let borrowed = if own_slot_is_free || stop_on_failure { None } else { slot.borrow_idle() };
            let Some((index, (case, passing))) = waiting.next_if(|_| own_slot_is_free || borrowed.is_some()) else {
                break;
            };
            own_slot_is_free = false;
            let turn = turn(stop_on_failure && results.last().is_some_and(|last| !last.passed));
            running.push(async move { (runner.judge(index, case, passing, turn).await, borrowed.is_none()) });
        }
        let Some((result, was_own_slot)) = running.next().await else { break };
        own_slot_is_free |= was_own_slot;
        results.push(result?);
    }
    results.sort_by_key(|result| result.index);
    Ok(results)
}

/// The next case's deadline, or why it is not run.
fn turn(broken: Option<&Outcome>, stopped: bool, deadline: Instant) -> Result<Instant, Failure> {
    let skipped = |cause| Err((CaseStatus::Skipped, format!("Skipped, since {cause}.")));
    match broken {
        Some(broken) => Err((CaseStatus::Ran(broken.status), broken.message.clone().unwrap_or_default())),
        None if stopped => skipped("an earlier case failed"),
        None if Instant::now() >= deadline => skipped("the time for all cases ran out; send fewer in one call"),
        None => Ok(deadline),
    }
}

fn report(Runner { executable, method, .. }: Runner, results: Vec<CaseResult>, broken: Option<Outcome>) -> TestReport {
    let (total, passed) = (results.len(), results.iter().filter(|result| result.passed).count());
    let syntax_error = results.iter().find(|result| result.status == CaseStatus::Ran(Status::CompileError));
    let syntax_error = syntax_error.map(|result| Compile {
        stdout: String::new(),
        stderr: result.stderr.clone(),
        exit_code: 1,
        duration_ms: result.duration_ms,
    });
    let target = &executable.program.target;
    TestReport {
        verdict: Verdict::of(passed == total),
        total,
        passed,
        failed: total - passed,
        language: target.language.name.clone(),
        version: target.version.to_string(),
        mode: if matches!(method, Method::Feed) { Mode::Stdin } else { Mode::Function },
        function: if let Method::Call(callee) = &method { Some(callee.function.name.clone()) } else { None },
        results,
        compile: broken.and_then(|broken| broken.compile).or(syntax_error).or(executable.compiled),
        truncated: false,
    }
}
