//! Runs `/api/test`: builds once, and gives each case its turn.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::case::{Broken, Runner, out_of_time};
use super::executable::Executable;
use super::grade::{Failure, Grader};
use super::shared_process::SharedProcess;
use super::values::SHOWN_BYTES;
use crate::answer::{self, CaseResult, CaseStatus, Compile, SHARES, Status, TestReport, Verdict};
use crate::error::{Error, Result, internal};
use crate::limits::ANSWER_BYTES;
use crate::plan::{Judge, Method, PlannedCase, TestPlan};
use crate::queue::Slot;
use crate::runtime::{DataSource, Runtime, TestInputs};
use crate::suite::{Aggregate, Group, Mode};

pub async fn run(
    plan: TestPlan,
    (runtime, [checkers, interactors]): (Arc<Runtime>, [Option<Arc<Runtime>>; 2]),
    source: Option<Arc<dyn DataSource>>,
    slot: &Slot,
    deadline: Option<Instant>,
) -> Result<TestReport> {
    let TestPlan { program, method, rules, judges: [checker, interactor], cases, groups, data, .. } = plan;
    let TestPlan { stop_on_failure, shared_process, is_summary, is_secret, .. } = plan;
    // A stored problem's caller has not sent its tests, and is not sent them back.
    let room = (ANSWER_BYTES / cases.len()).min(if data.is_some() { 2 * SHOWN_BYTES * SHARES } else { usize::MAX });
    let grader =
        Grader { rules, is_fed: matches!(method, Method::Feed), room, stream_room: program.limits.output_bytes };
    let shared = match &method {
        Method::Call(callee) if shared_process => Some(SharedProcess::new(callee.clone(), &cases).into()),
        _ => None,
    };
    let (checker, interactor) = (runnable(checker, checkers)?, runnable(interactor, interactors)?);
    let (cache, host) = (runtime.resources.test_data.clone(), runtime.resources.host.clone());
    let inputs = data.as_ref().map(|data| TestInputs::new(cache.clone(), host, data.digest.clone()));
    let executable = Executable::new(program, runtime);
    let mut runner =
        Runner { executable, method, grader, checker, interactor, shared, data: None, inputs, is_summary, is_secret };
    // A stored problem's judges are built once for all who submit to it.
    let broken = runner.build(&slot.caller, data.as_ref().map_or(&slot.caller, |data| &data.digest)).await?;
    if let Some(data) = data.filter(|data| data.bytes > 0 && broken.is_none()) {
        let source = source.ok_or_else(|| internal("the test data has no source"))?;
        runner.data = Some(cache.open(&data, &*source).await?);
    }
    let all_cases = Duration::from_millis(runner.executable.program.target.policy.all_cases_ms);
    let turns = Turns { broken: broken.as_ref(), stop_on_failure, groups: &groups, all_cases, deadline };
    let results = run_cases(&runner, cases, slot, &turns).await?;
    let failures = || results.iter().filter(|result| !result.passed);
    if turns.is_late() && failures().next().is_some() && failures().all(|result| result.status == CaseStatus::Skipped) {
        return Err(Error::OutOfTime);
    }
    Ok(TestReport { groups: answer::of_groups(&groups, &results), ..report(runner, results, broken) })
}

fn runnable(judge: Option<Judge>, runtime: Option<Arc<Runtime>>) -> Result<Option<Judge<Executable>>> {
    let Some(Judge { program, convention }) = judge else { return Ok(None) };
    let runtime = runtime.ok_or_else(|| internal("a judge has no runtime"))?;
    Ok(Some(Judge { program: Executable::new(program, runtime), convention }))
}

/// Decides whether each case is run.
struct Turns<'a> {
    broken: Option<&'a Broken>,
    stop_on_failure: bool,
    groups: &'a BTreeMap<String, Group>,
    /// This counts the cases' own time, so that no verdict depends on how busy the server is.
    all_cases: Duration,
    deadline: Option<Instant>,
}

impl Turns<'_> {
    /// The next case's deadline, or why it is not run.
    fn next(&self, follows_failure: bool, spent: Duration) -> Result<Option<Instant>, Failure> {
        match self.broken {
            Some(Broken { status, outcome }) => Err((*status, outcome.message.clone().unwrap_or_default())),
            None if self.stop_on_failure && follows_failure => {
                Err((CaseStatus::Skipped, "Skipped, since an earlier case failed.".into()))
            }
            None if spent >= self.all_cases => Err(self.all_spent()),
            None if self.is_late() => Err(out_of_time()),
            None => Ok(self.deadline),
        }
    }

    /// With scores, a failure stops only its own group, and only if that can then earn nothing.
    fn is_stopped_by(&self, result: &CaseResult) -> bool {
        let is_summed =
            self.scored_group(&result.group).is_some_and(|name| self.groups[&name].aggregate == Aggregate::Sum);
        !result.passed && !is_summed && result.fraction.is_none_or(|fraction| fraction == 0.0)
    }

    fn scored_group(&self, name: &Option<String>) -> Option<String> {
        name.clone().filter(|name| self.groups.contains_key(name))
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn all_spent(&self) -> Failure {
        let limit = self.all_cases.as_millis();
        let why = format!("Skipped, since the earlier cases used up the {limit} ms for all; send fewer in one call.");
        (CaseStatus::Skipped, why)
    }
}

async fn run_cases(
    runner: &Runner,
    cases: Vec<PlannedCase>,
    slot: &Slot,
    turns: &Turns<'_>,
) -> Result<Vec<CaseResult>> {
    let mut waiting = cases.into_iter().peekable();
    let mut stopped = BTreeSet::new();
    let mut running = FuturesUnordered::new();
    let mut results: Vec<(CaseResult, Duration)> = Vec::new();
    let (mut own_slot_is_free, mut spent) = (true, Duration::ZERO);
    let is_sequential = turns.stop_on_failure || runner.shared.is_some();
    loop {
        // Idle slots are borrowed for one case at a time, so that other callers never wait for a whole suite.
        while waiting.peek().is_some() {
            let borrowed = if own_slot_is_free || is_sequential { None } else { slot.borrow_idle() };
            let Some(planned) = waiting.next_if(|_| own_slot_is_free || borrowed.is_some()) else {
                break;
            };
            own_slot_is_free = false;
            let turn = turns.next(stopped.contains(&turns.scored_group(&planned.case.group)), spent);
            running.push(async move { (runner.judge(planned, turn).await, borrowed.is_none()) });
        }
        let Some((judged, was_own_slot)) = running.next().await else { break };
        let (result, time) = judged?;
        (own_slot_is_free, spent) = (own_slot_is_free || was_own_slot, spent + time);
        if turns.is_stopped_by(&result) {
            stopped.insert(turns.scored_group(&result.group));
        }
        results.push((result, time));
    }
    results.sort_by_key(|(result, _)| result.index);

    // A case that started only because others ran side by side counts as it would have on one slot.
    let mut spent = Duration::ZERO;
    let in_turn = |(result, time): (CaseResult, Duration)| {
        let is_extra = spent >= turns.all_cases && result.status != CaseStatus::Skipped;
        spent += time;
        if is_extra { runner.grader.finish(result, Some(turns.all_spent())) } else { result }
    };
    Ok(results.into_iter().map(in_turn).collect())
}

fn report(Runner { executable, method, .. }: Runner, results: Vec<CaseResult>, broken: Option<Broken>) -> TestReport {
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
        judge_error: results.iter().find(|it| it.status == CaseStatus::JudgeError).and_then(|it| it.message.clone()),
        results,
        groups: BTreeMap::new(),
        warnings: Vec::new(),
        compile: broken.and_then(|broken| broken.outcome.compile).or(syntax_error).or(executable.compiled),
        truncated: false,
    }
}
