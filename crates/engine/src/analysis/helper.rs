//! A helper process: it answers one request at a time, and the kernel ends it if one passes its limits.

use std::collections::hash_map::{Entry, HashMap};
use std::io::{self, Read, Write};
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use tollbox_languages::{Grammar, Outliner};
use tollbox_sandbox::frame;

use super::analyze::{analyze, internal};
use super::message::{HELPER_ARGUMENT, MAX_RESPONSE_BYTES, Refusal, Request, Response};

/// A request may take this much memory, and [`MEMORY_PER_BYTE`] more. Ordinary code takes 50 to 150 times its size.
const BASE_MEMORY: u64 = 8 << 20;
const MEMORY_PER_BYTE: u64 = 400;
/// A request may take this many seconds of CPU time, and one more for each [`BYTES_PER_SECOND`].
const BASE_SECONDS: u64 = 2;
const BYTES_PER_SECOND: u64 = 64 << 10;
const MAX_SECONDS: u64 = 10;
/// Memory is returned to the kernel after a source longer than this.
const TRIM_AFTER_BYTES: usize = 16 << 10;

/// Whether this process was started as a helper. `main` asks before it does anything else.
pub fn is_helper() -> bool {
    std::env::args_os().nth(1).is_some_and(|argument| argument == HELPER_ARGUMENT)
}

/// Serves standard input until the server closes it.
pub fn run_helper() -> ExitCode {
    match serve() {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

fn serve() -> io::Result<()> {
    let max_memory: u64 = std::env::args().nth(2).unwrap_or_default().parse().map_err(io::Error::other)?;
    set_limit(Resource::Core, 0)?;
    // Where this is not allowed, the limits below still hold.
    _ = tollbox_sandbox::prefer_for_oom_kill(std::process::id());
    let mut outliners = HashMap::<Grammar, Outliner>::new();
    let (mut input, mut output) = (io::stdin().lock(), std::fs::File::from(rustix::io::dup(io::stdout())?));
    loop {
        let mut length = [0; 4];
        input.read_exact(&mut length)?;
        let mut bytes = vec![0; u32::from_ne_bytes(length) as usize];
        input.read_exact(&mut bytes)?;
        let request: Request = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
        let source_bytes = request.source_bytes() as u64;
        let outliner = match outliners.entry(request.grammar.clone()) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(new) => {
                // Each source that passes a limit ends a helper, so a flood of them must not compile a query each.
                let parse = || request.sources().try_for_each(|(_, text)| Outliner::try_parse(&request.grammar, text));
                let parsed = within_limits(source_bytes, max_memory, parse)?;
                parsed.and_then(|()| Outliner::new(&request.grammar)).map(|outliner| new.insert(outliner))
            }
        };
        let respond = || encode(&outliner.map_err(internal).and_then(|outliner| analyze(outliner, &request)));
        let response = within_limits(source_bytes, max_memory, respond)??;
        output.write_all(&response)?;
        if request.source_bytes() > TRIM_AFTER_BYTES {
            drop((response, request));
            tollbox_sandbox::trim_heap();
        }
    }
}

fn encode(response: &Response) -> io::Result<Vec<u8>> {
    match frame(response)? {
        bytes if bytes.len() <= MAX_RESPONSE_BYTES => Ok(bytes),
        _ => {
            encode(&Err(Refusal::TooLarge("the code has too many definitions: listing them takes over 16 MiB".into())))
        }
    }
}

/// Both limits count from the start of the process, so each is set above what it has used so far.
fn within_limits<T>(source_bytes: u64, max_memory: u64, work: impl FnOnce() -> T) -> io::Result<T> {
    let pages = std::fs::read_to_string("/proc/self/statm")?.split(' ').nth(5).unwrap_or_default().parse::<u64>();
    let used = pages.map_err(io::Error::other)? * rustix::param::page_size() as u64;
    set_limit(Resource::Data, (used + BASE_MEMORY + MEMORY_PER_BYTE * source_bytes).min(max_memory))?;
    let used = clock_gettime(ClockId::ProcessCPUTime).tv_sec as u64 + 1;
    set_limit(Resource::Cpu, used + (BASE_SECONDS + source_bytes / BYTES_PER_SECOND).min(MAX_SECONDS))?;
    let done = work();
    // Compiling a query is not a caller's cost.
    [Resource::Data, Resource::Cpu].into_iter().try_for_each(|resource| set_limit(resource, u64::MAX))?;
    Ok(done)
}

fn set_limit(resource: Resource, wanted: u64) -> io::Result<()> {
    let maximum = getrlimit(resource).maximum;
    Ok(setrlimit(resource, Rlimit { current: Some(wanted.min(maximum.unwrap_or(u64::MAX))), maximum })?)
}
