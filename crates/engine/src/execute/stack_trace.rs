//! Says where a program was when a limit stopped it.

use crate::answer::Outcome;
use crate::error::quoted;
use crate::plan::Program;

/// A program can print a stack of its own making, of any size.
const MAX_TRACE_BYTES: usize = 256 << 10;

/// Moves the stack that the runtime printed out of `stderr`, and names the job's own lines in `message`.
pub fn explain(outcome: &mut Outcome, program: &Program) {
    // A program that was stopped shows SIGKILL. Node also prints its stack for a SIGINT from anyone else.
    let format = program.target.language.stack_trace.as_ref();
    let Some(format) = format.filter(|_| outcome.signal.is_some()) else { return };
    let Some(start) = format.start.find(&outcome.stderr).map(|found| found.start()) else { return };
    let trace = outcome.cut_stderr(start);
    let trace = &trace[..trace.floor_char_boundary(MAX_TRACE_BYTES)];
    let places_in = |thread| {
        let places = format.frame.captures_iter(thread).filter_map(|frame| {
            let file = Some(frame.name("file")?.as_str()).filter(|file| program.folder.contains(file))?;
            let function = frame.name("function").map(|name| format!(" in {}", quoted(name.as_str())));
            Some(format!("{file}:{}{}", quoted(frame.name("line")?.as_str()), function.unwrap_or_default()))
        });
        Some(Vec::from_iter(places)).filter(|places| !places.is_empty())
    };
    if let (Some(mut places), Some(message)) = (trace.split("\n\n").find_map(places_in), &mut outcome.message) {
        places.dedup();
        // The outermost calls name the test.
        places.drain(1..places.len().saturating_sub(2).max(1));
        *message += &format!(" It was at {}.", places.join(", under "));
    }
}
