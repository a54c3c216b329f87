//! An execute request as a job. Faults are found in Piston's order, and have its words.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Number;
use tollbox_engine::{
    Engine, Error, File, Job, Json, Kind, LanguageInfo, Node, RequestedLimits, Source, Submission, Task, ValidJob,
    quoted,
};

use super::names;
use crate::compat::shared::{client_error_message, limit};
use crate::http::{ApiError, Text, from_base64, read};

const MEBIBYTE: u64 = 1 << 20;
const MAX_QUOTES: usize = 100_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    language: Json,
    version: Json,
    files: Json,
    stdin: Option<Text>,
    args: Option<Vec<Text>>,
    compile_memory_limit: Json,
    run_memory_limit: Json,
    compile_timeout: Json,
    run_timeout: Json,
    compile_cpu_time: Json,
    run_cpu_time: Json,
}

/// Returns Piston's name for the language, and the job. A live job has no `stdin` of its own.
pub fn validate(engine: &Arc<Engine>, body: &[u8], has_stdin: bool) -> Result<(String, ValidJob), ApiError> {
    let request: Request = read(body)?;
    let language = text(Some(request.language.node()), "language")?;
    let version = text(Some(request.version.node()), "version")?;
    if request.files.node().kind() != Kind::Array {
        return Err(ApiError::invalid("files is required as an array"));
    }
    let files = Vec::from_iter(request.files.node().items());
    let content = |(index, file): (usize, &Node)| text(file.get("content"), &format!("files[{index}].content"));
    let contents = files.iter().enumerate().map(content).collect::<Result<Vec<_>, _>>()?;
    let unknown = || ApiError::invalid(format!("{}-{} runtime is unknown", quoted(&language), quoted(&version)));
    let (name, info) =
        names::find(engine, &language).map_err(|error| client_error_message(error).err().unwrap_or_else(unknown))?;
    let (files, entry) = folder(&info, &files, contents)?;
    let limits = request.limits(engine)?;

    let Text(mut stdin) = request.stdin.unwrap_or_default();
    if !stdin.ends_with('\n') {
        stdin.push('\n');
    }
    let stdin = if has_stdin { stdin.into() } else { bytes::Bytes::new() };
    let args: Vec<_> = request.args.into_iter().flatten().map(|Text(argument)| argument).collect();
    let job = |version| {
        let (language, source) = (info.name.clone(), Source::Files { entrypoint: Some(entry.clone()) });
        let (files, args, limits) = (files.clone(), args.clone(), limits.clone());
        let submission = Submission { language, version, source, files, args, limits, ..Submission::default() };
        Job { submission, task: Task::Run { stdin: stdin.clone() } }
    };
    // Clients pin the versions that Piston packaged, which are seldom ours.
    let job = match engine.validate(job(version.clone())) {
        Err(Error::UnknownVersion { .. }) => engine.validate(job(String::new())),
        job => job,
    };
    Ok((name, job?))
}

impl Request {
    fn limits(&self, engine: &Engine) -> Result<RequestedLimits, ApiError> {
        let ceilings = engine.policy().ceilings;
        let memory = |field, value| read_limit(field, value, ceilings.memory_mb, MEBIBYTE, 0);
        let compile = |field, value| read_limit(field, value, ceilings.compile_timeout_ms, 1, 10_000);
        let run = |field, value| read_limit(field, value, ceilings.timeout_ms, 1, 3000);
        // A compiler's memory and CPU time are the server's to set.
        memory("compile_memory_limit", &self.compile_memory_limit)?;
        let memory_mb = memory("run_memory_limit", &self.run_memory_limit)?;
        let compile_timeout_ms = compile("compile_timeout", &self.compile_timeout)?;
        let timeout_ms = run("run_timeout", &self.run_timeout)?;
        compile("compile_cpu_time", &self.compile_cpu_time)?;
        let cpu_ms = run("run_cpu_time", &self.run_cpu_time)?;
        Ok(RequestedLimits { timeout_ms, cpu_ms, compile_timeout_ms, memory_mb, output_bytes: None })
    }
}

/// Clients send Piston's `default` value unasked, so that much is never refused.
fn read_limit(field: &str, value: &Json, ceiling: u64, unit: u64, default: u64) -> Result<Option<Number>, ApiError> {
    let max = default.max(ceiling * unit);
    match value.text().parse::<f64>().ok() {
        None if value.node().kind() == Kind::Null => Ok(None),
        None => Err(ApiError::invalid(format!("If specified, {field} must be a number"))),
        Some(0.0 | -1.0) => Ok(None),
        Some(..0.0) => Err(ApiError::invalid(format!("{field} must be non-negative"))),
        Some(asked) if asked > max as f64 => {
            Err(ApiError::invalid(format!("{field} cannot exceed the configured limit of {max}")))
        }
        Some(asked) => Ok(limit(asked / unit as f64, ceiling)),
    }
}

/// The files, and the name of the first that is text.
fn folder(info: &LanguageInfo, given: &[Node], contents: Vec<String>) -> Result<(Vec<File>, String), ApiError> {
    let extension = info.main.rfind('.').filter(|_| info.compiled).map_or("", |dot| &info.main[dot..]);
    let field = |file: &Node, name| file.get(name).and_then(Node::as_str).map(String::from);
    let main_is_free = given.iter().all(|file| field(file, "name").as_ref() != Some(&info.main));
    // Piston's C and C++ compile every file. One that the first names in quotes is a header or data instead.
    let first = contents.first().filter(|_| ["c", "cpp"].contains(&&*info.name)).cloned();
    let quoted_names: Option<HashSet<_>> = first.as_ref().map(|text| text.split('"').take(MAX_QUOTES).collect());
    let is_source = |name: &str| quoted_names.as_ref().is_some_and(|names| !names.contains(name));
    let (mut files, mut entry) = (Vec::new(), None);
    for (index, (file, content)) in given.iter().zip(contents).enumerate() {
        let undecodable = |encoding| ApiError::invalid(format!("files[{index}].content is not {encoding}"));
        let (content, is_text) = match field(file, "encoding").as_deref() {
            Some("base64") => (from_base64(content).map_err(|_| undecodable("base64"))?, false),
            Some("hex") => (hex::decode(content.trim()).map_err(|_| undecodable("hex"))?, false),
            _ => (content.into(), true),
        };
        let is_entry = is_text && entry.is_none();
        // Compilers go by a file's extension, and Piston's callers need give none.
        let is_compiled = |name: &str| is_entry || is_text && content.contains(&b';') && is_source(name);
        let name = match field(file, "name").filter(|name| !name.is_empty()) {
            Some(name) if (!name.contains('.') || name.ends_with(".code")) && is_compiled(&name) => {
                format!("{name}{extension}")
            }
            Some(name) => name,
            None if is_entry && main_is_free => info.main.clone(),
            None => format!("file{index}.code{}", if is_text { extension } else { "" }),
        };
        entry = entry.or(is_entry.then(|| name.clone()));
        files.push(File::new(name, content));
    }
    Ok((files, entry.ok_or_else(|| ApiError::invalid("files must include at least one utf8 encoded file"))?))
}

fn text(value: Option<Node>, field: &str) -> Result<String, ApiError> {
    value
        .and_then(Node::as_str)
        .map(String::from)
        .ok_or_else(|| ApiError::invalid(format!("{field} is required as a string")))
}
