//! Gathers a cell's or a command's events into one answer.

use tollbox_sandbox::Output;

use super::messages::{CellError, Display, Event, Finish};
use crate::answer::{Outcome, clip};
use crate::json::Json;

/// What a cell's rich outputs may take together.
const MAX_RESULT_BYTES: usize = 16 << 20;
const MAX_RESULTS: usize = 1000;

pub struct CellReport {
    pub outcome: Outcome,
    /// The last expression, as text.
    pub value: Option<String>,
    pub results: Vec<Json>,
    pub error: Option<CellError>,
}

pub struct Collector {
    outputs: [Output; 2],
    output_bytes: usize,
    report: CellReport,
    result_bytes: usize,
}

impl Collector {
    /// `output_bytes` of each stream are kept.
    pub fn new(output_bytes: usize, warnings: Vec<String>) -> Self {
        let outcome = Outcome { warnings, ..Outcome::default() };
        let report = CellReport { outcome, value: None, results: Vec::new(), error: None };
        Self { outputs: [(); 2].map(|()| Output::with_capacity(output_bytes)), output_bytes, report, result_bytes: 0 }
    }

    pub fn push(&mut self, event: Event) {
        let CellReport { outcome, value, results, error } = &mut self.report;
        match event {
            Event::Output(stream, bytes) => self.outputs[stream as usize].push(&bytes),
            Event::Display(Display { is_main, data }) => {
                if is_main {
                    *value = data.node().get("text/plain").and_then(|text| Some(text.as_str()?.into()));
                    outcome.truncated |= value.as_mut().is_some_and(|text| clip(text, self.output_bytes));
                }
                if results.len() < MAX_RESULTS && self.result_bytes + data.text().len() <= MAX_RESULT_BYTES {
                    self.result_bytes += data.text().len();
                    results.push(data);
                } else {
                    outcome.truncated = true;
                }
            }
            Event::Error(raised) => *error = Some(raised),
            Event::Finished(finish) => {
                let Finish { language, version, status, exit_code, signal, limit, message, .. } = finish;
                let Finish { duration_ms, cpu_ms, memory_kb, .. } = finish;
                outcome.warnings.extend(finish.warnings);
                let known = std::mem::take(outcome);
                *outcome = Outcome {
                    language,
                    version,
                    status,
                    exit_code,
                    signal,
                    limit,
                    message,
                    duration_ms,
                    cpu_ms,
                    memory_kb,
                    ..known
                };
            }
            _ => {}
        }
    }

    /// Roughly the memory that it holds.
    pub fn held_bytes(&self) -> u64 {
        let streams = self.outputs.iter().map(|output| output.written().min(self.output_bytes as u64));
        let error = self.report.error.as_ref().map_or(0, |error| error.value.len() + error.traceback.len());
        streams.sum::<u64>() + (self.result_bytes + error) as u64
    }

    pub fn finish(self) -> CellReport {
        let truncated = self.report.outcome.truncated || self.outputs.iter().any(Output::is_truncated);
        let [stdout, stderr] = self.outputs.map(Output::into_text);
        CellReport { outcome: Outcome { stdout, stderr, truncated, ..self.report.outcome }.fitted(), ..self.report }
    }
}
