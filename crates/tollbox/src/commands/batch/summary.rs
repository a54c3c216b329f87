//! A batch's totals and pass@k.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display, Formatter};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::ExitCode;

use serde::Serialize;

use super::record::Record;

const USUAL_KS: [u32; 4] = [1, 5, 10, 100];

#[derive(Default)]
pub struct Totals {
    passed: u64,
    failed: u64,
    errors: u64,
    /// By a hash of the task's id, which may be long.
    tasks: HashMap<u64, Task>,
    hasher: RandomState,
}

#[derive(Clone, Copy, Default)]
struct Task {
    samples: u32,
    passed: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    total: u64,
    passed: u64,
    failed: u64,
    errors: u64,
    /// How many of the results come from an earlier run.
    resumed: u64,
    pub tasks: usize,
    /// Null where a task has fewer than k samples.
    pass_at: BTreeMap<u32, Option<f64>>,
    output: String,
}

impl Totals {
    /// A refused job is a failed sample of its task: the code may be the cause, and leaving it out would inflate pass@k.
    pub fn add(&mut self, record: &Record) {
        *match record.passed {
            Some(true) => &mut self.passed,
            Some(false) => &mut self.failed,
            None => &mut self.errors,
        } += 1;
        if let Some(id) = record.task_id.as_ref().filter(|_| !record.is_judge_error()) {
            let id = id.as_str().map_or_else(|| id.to_string(), String::from);
            let task = self.tasks.entry(self.hasher.hash_one(id)).or_default();
            task.samples += 1;
            task.passed += u32::from(record.passed == Some(true));
        }
    }

    pub fn summary(&self, ks: &[u32], resumed: u64, output: &Path) -> Summary {
        let fewest = self.tasks.values().map(|task| task.samples).min().unwrap_or(0);
        let usual = Vec::from_iter(USUAL_KS.into_iter().filter(|&k| k <= fewest));
        let mean = |k| self.tasks.values().map(|task| task.pass_at(k)).sum::<f64>() / self.tasks.len() as f64;
        // Rounded, so that the order of the sum does not show.
        let rounded = |k| (mean(k) * 1e9).round() / 1e9;
        // With nothing judged, a zero would be read as the model's score.
        let ks = match ks {
            _ if self.passed + self.failed == 0 => &[],
            [] => &usual[..],
            _ => ks,
        };
        let Self { passed, failed, errors, .. } = *self;
        Summary {
            total: passed + failed + errors,
            passed,
            failed,
            errors,
            resumed,
            tasks: self.tasks.len(),
            pass_at: ks.iter().map(|&k| (k, (k <= fewest).then(|| rounded(k)))).collect(),
            output: output.display().to_string(),
        }
    }
}

impl Task {
    /// The chance that k of the n samples hold one of the c that passed: 1 - C(n - c, k) / C(n, k).
    fn pass_at(self, k: u32) -> f64 {
        let failed = self.samples - self.passed;
        1.0 - (0..k)
            .map(|drawn| f64::from(failed.saturating_sub(drawn)) / f64::from(self.samples - drawn))
            .product::<f64>()
    }
}

impl Summary {
    pub fn exit_code(&self) -> ExitCode {
        if self.errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

impl Display for Summary {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { total, passed, failed, errors, tasks, output, .. } = self;
        let count = |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        writeln!(out, "{}: {passed} passed, {failed} failed, {}", count(*total, "job"), count(*errors, "error"))?;
        for (k, chance) in &self.pass_at {
            match chance {
                Some(chance) => writeln!(out, "pass@{k:<4} {chance:.4} over {}", count(*tasks as u64, "task"))?,
                None => writeln!(out, "pass@{k:<4} needs at least {k} jobs with each `taskId`")?,
            }
        }
        write!(out, "The results are in {output}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pass_at_k_is_the_share_of_draws_that_hold_a_pass() {
        for samples in 1..=8 {
            for (passed, k) in (0..=samples).flat_map(|passed| (1..=samples).map(move |k| (passed, k))) {
                let draws = Vec::from_iter((0..1_u32 << samples).filter(|draw| draw.count_ones() == k));
                let good = draws.iter().filter(|draw| draw.trailing_zeros() < passed).count();
                assert!((Task { samples, passed }.pass_at(k) - good as f64 / draws.len() as f64).abs() < 1e-12);
            }
        }
    }
}
