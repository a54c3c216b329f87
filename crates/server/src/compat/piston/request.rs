//! An execute request as a job. Faults are found in Piston's order, and have its words.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Number, Value};
use tollbox_engine::{Engine, Error, File, Job, LanguageInfo, Plan, RequestedLimits, Source, Submission, Task};

use super::names;
use crate::ApiError;
use crate::compat::{client_error_message, limit, quoted};
use crate::native::{Text, from_base64, read};

const MEBIBYTE: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    language: Value,
    version: Value,
    files: Value,
    stdin: Option<Text>,
    args: Option<Vec<Text>>,
    compile_memory_limit: Value,
    run_memory_limit: Value,
    compile_timeout: Value,
    run_timeout: Value,
    compile_cpu_time: Value,
    run_cpu_time: Value,
}

/// Gives Piston's name for the language, too. A live job has no `stdin` of its own.
pub async fn accept(engine: &Arc<Engine>, body: &[u8], has_stdin: bool) -> Result<(String, Plan), ApiError> {
    let mut request: Request = read(body)?;
    let (language, version) = (text(&mut request.language, "language")?, text(&mut request.version, "version")?);
    let Value::Array(mut files) = request.files.take() else {
        return Err(ApiError::invalid("files is required as an array"));
    };
    let content = |(index, file): (usize, &mut Value)| {
        text(file.get_mut("content").unwrap_or(&mut Value::Null), &format!("files[{index}].content"))
    };
    let contents = files.iter_mut().enumerate().map(content).collect::<Result<Vec<_>, _>>()?;
    let unknown = || ApiError::invalid(format!("{}-{} runtime is unknown", quoted(&language), quoted(&version)));
    let (name, offer) =
        names::find(engine, &language).map_err(|error| client_error_message(error).err().unwrap_or_else(unknown))?;
    let (files, entry) = folder(&offer, &files, contents)?;
    let limits = request.limits(engine)?;

    let Text(mut stdin) = request.stdin.unwrap_or_default();
    if !stdin.ends_with('\n') {
        stdin.push('\n');
    }
    let stdin = if has_stdin { stdin.into() } else { bytes::Bytes::new() };
    let args: Vec<_> = request.args.into_iter().flatten().map(|Text(argument)| argument).collect();
    let job = |version| {
        let (language, source) = (offer.name.clone(), Source::Files { entrypoint: Some(entry.clone()) });
        let (files, args, limits) = (files.clone(), args.clone(), limits.clone());
        let submission = Submission { language, version, source, files, args, limits, ..Submission::default() };
        Job { submission, task: Task::Run { stdin: stdin.clone() } }
    };
    // Clients pin the versions that Piston packaged, which are seldom ours.
    let plan = match engine.accept(job(version.clone())).await {
        Err(Error::UnknownVersion { .. }) => engine.accept(job(String::new())).await,
        plan => plan,
    };
    Ok((name, plan?))
}

impl Request {
    fn limits(&self, engine: &Engine) -> Result<RequestedLimits, ApiError> {
        let most = engine.policy().ceilings;
        let memory = |field, value| read_limit(field, value, most.memory_mb, MEBIBYTE, 0);
        let compile = |field, value| read_limit(field, value, most.compile_timeout_ms, 1, 10_000);
        let run = |field, value| read_limit(field, value, most.timeout_ms, 1, 3000);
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

/// Clients send Piston's `usual` value unasked, so that much is never refused.
fn read_limit(field: &str, value: &Value, ceiling: u64, unit: u64, usual: u64) -> Result<Option<Number>, ApiError> {
    let most = usual.max(ceiling * unit);
    match value.as_f64() {
        None if value.is_null() => Ok(None),
        None => Err(ApiError::invalid(format!("If specified, {field} must be a number"))),
        Some(0.0 | -1.0) => Ok(None),
        Some(..0.0) => Err(ApiError::invalid(format!("{field} must be non-negative"))),
        Some(asked) if asked > most as f64 => {
            Err(ApiError::invalid(format!("{field} cannot exceed the configured limit of {most}")))
        }
        Some(asked) => Ok(limit(asked / unit as f64, ceiling)),
    }
}

/// The files, and the name of the first that is text.
fn folder(offer: &LanguageInfo, given: &[Value], contents: Vec<String>) -> Result<(Vec<File>, String), ApiError> {
    let extension = offer.main.rfind('.').filter(|_| offer.compiled).map_or("", |dot| &offer.main[dot..]);
    let main_is_free = given.iter().all(|file| file["name"] != *offer.main);
    let (mut files, mut entry) = (Vec::new(), None);
    for (index, (file, content)) in given.iter().zip(contents).enumerate() {
        let undecodable = |encoding| ApiError::invalid(format!("files[{index}].content is not {encoding}"));
        let (content, is_text) = match file["encoding"].as_str() {
            Some("base64") => (from_base64(content).map_err(|_| undecodable("base64"))?, false),
            Some("hex") => (hex::decode(content.trim()).map_err(|_| undecodable("hex"))?, false),
            _ => (content.into(), true),
        };
        let is_entry = is_text && entry.is_none();
        // Compilers go by a file's extension, and Piston's callers need give none.
        let name = match file["name"].as_str().filter(|name| !name.is_empty()) {
            Some(name) if is_entry && (!name.contains('.') || name.ends_with(".code")) => format!("{name}{extension}"),
            Some(name) => name.into(),
            None if is_entry && main_is_free => offer.main.clone(),
            None => format!("file{index}.code{}", if is_text { extension } else { "" }),
        };
        entry = entry.or(is_entry.then(|| name.clone()));
        files.push(File::new(name, content));
    }
    Ok((files, entry.ok_or_else(|| ApiError::invalid("files must include at least one utf8 encoded file"))?))
}

fn text(value: &mut Value, field: &str) -> Result<String, ApiError> {
    match value.take() {
        Value::String(text) => Ok(text),
        _ => Err(ApiError::invalid(format!("{field} is required as a string"))),
    }
}
