//! `sharedProcess`: calls a job's cases in one process, and starts another for those that it did not reach.

use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tollbox_sandbox::Watchdog;

use super::call::{self, Arguments, SEPARATOR};
use super::executable::{Executable, Run};
use super::grade::Actual;
use super::harness::{self, Event, RECORD, Record};
use crate::answer::{LimitHit, Outcome, Status};
use crate::blocking;
use crate::error::{Result, internal};
use crate::limits::OUTPUT_WRITTEN;
use crate::plan::{Callee, PlannedCase, Signature};
use crate::suite::Input;

pub struct SharedProcess {
    callee: Arc<Callee>,
    /// The inputs of the cases that have not run.
    waiting: VecDeque<Input>,
    ended: VecDeque<(Outcome, Actual)>,
    /// Halved whenever a process's results together are too large to read.
    most_at_once: usize,
}

impl SharedProcess {
    pub fn new(callee: Arc<Callee>, cases: &[PlannedCase]) -> Self {
        let waiting = cases.iter().map(|planned| planned.case.input.clone()).collect();
        Self { callee, waiting, ended: VecDeque::new(), most_at_once: cases.len() }
    }

    /// What came of the next case.
    pub async fn next(&mut self, executable: &Executable, deadline: Option<Instant>) -> Result<(Outcome, Actual)> {
        loop {
            match self.ended.pop_front() {
                Some(ended) => return Ok(ended),
                None if self.waiting.is_empty() => return Err(internal("no case is left")),
                None => self.run(executable, deadline).await?,
            }
        }
    }

    async fn run(&mut self, executable: &Executable, deadline: Option<Instant>) -> Result<()> {
        let (callee, inputs) =
            (self.callee.clone(), Vec::from_iter(self.waiting.iter().take(self.most_at_once).cloned()));
        let (count, bytes) = (inputs.len(), inputs.iter().map(|input| input.json().text().len()).sum());
        let instructions = blocking::run(bytes, move || {
            let signature = Signature::of(&callee);
            let cases = inputs.iter().map(|input| signature.arguments(input));
            call::instructions(&callee, &Vec::from_iter(cases.map(|(args, names)| Arguments { args, names })))
        });
        let run = run_of(executable, count).until(deadline);
        let (outcome, record) = harness::run(executable, run, instructions.await?.map_err(internal)?).await?;

        let bytes = record.size() + outcome.stdout.len() + outcome.stderr.len();
        self.ended = blocking::run(bytes, move || split(outcome, record, count)).await?;
        self.waiting.drain(..self.ended.len());
        if self.ended.is_empty() {
            self.most_at_once = count / 2;
        }
        Ok(())
    }
}

/// Each case has its own wall time, from one line of the record to the next. They pool their CPU time.
fn run_of(executable: &Executable, count: usize) -> Run {
    let mut run = executable.default_run();
    let all_cases = Duration::from_millis(executable.program.target.policy.all_cases_ms);
    let pooled = |one: Duration| (one * count as u32).min(all_cases + one);
    run.watchdog = Some(Watchdog { file: RECORD.into(), timeout: run.limits.wall_time });
    (run.limits.wall_time, run.limits.cpu_time) = (pooled(run.limits.wall_time), pooled(run.limits.cpu_time));
    run.limits.output_kept = OUTPUT_WRITTEN as usize;
    run
}

/// The cases that a process of `count` ended. Empty only if there are several, and their record is too large.
fn split(mut whole: Outcome, record: Record, count: usize) -> VecDeque<(Outcome, Actual)> {
    if count > 1 && record.is_too_large() {
        return VecDeque::new();
    }
    let (stdout, stderr) = (std::mem::take(&mut whole.stdout), std::mem::take(&mut whole.stderr));
    let mut streams = pieces(&stdout, count).zip(pieces(&stderr, count));
    let (mut ended, mut last_event, mut time_left) = (VecDeque::new(), None, Duration::from_millis(whole.duration_ms));
    let cpu_share = whole.cpu_ms as f64 / whole.duration_ms.max(1) as f64;
    let mut part = |base: Outcome, time: Duration| {
        let ((stdout, stderr), duration_ms) = (streams.next().unwrap_or_default(), time.as_millis() as u64);
        Outcome { stdout, stderr, duration_ms, cpu_ms: (duration_ms as f64 * cpu_share) as u64, ..base }
    };
    record.read(|event| match event {
        Event::Took(time) if ended.len() < count => {
            let outcome = part(
                Outcome { status: Status::Ok, memory_kb: whole.memory_kb, ..Outcome::default() },
                time.min(time_left),
            );
            let actual = call::actual(&outcome, last_event.take());
            time_left = time_left.saturating_sub(time);
            ended.push_back((outcome, actual));
        }
        event => last_event = Some(event),
    });
    // Earlier cases may have used up what this one ran out of, so it runs again, as the first of a process.
    let is_shared_limit = whole.limit.is_some_and(|limit| limit != LimitHit::WallTime);
    if ended.is_empty() || ended.len() < count && !is_shared_limit {
        let actual = call::actual(&whole, last_event);
        ended.push_back((part(whole, time_left), actual));
    } else if let Some((last, _)) = ended.back_mut() {
        last.artifacts = whole.artifacts;
    }
    ended
}

fn pieces(stream: &str, count: usize) -> impl Iterator<Item = String> {
    stream.split(SEPARATOR).take(count).map(String::from).chain(iter::repeat(String::new()))
}
