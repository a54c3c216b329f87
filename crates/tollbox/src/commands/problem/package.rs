//! A problem as it lies on the disk, and as `POST /api/problems` takes it.

use std::fs;
use std::io::{BufWriter, Seek, Write};

use anyhow::{Result, bail, ensure};
use console::style;
use serde_json::{Value, json};

use super::folder::Folder;
use super::program;

pub struct Package {
    pub folder: Folder,
    /// All but `tests`.
    pub fields: Value,
    pub cases: Vec<Case>,
    /// What the slowest accepted submission's time is multiplied by, if the package leaves its limit to that.
    pub time_factor: Option<f64>,
}

pub struct Case {
    /// The input's path, less its extension.
    pub name: String,
    pub input: String,
    pub answer: Option<String>,
    pub group: Option<String>,
    pub hidden: Option<bool>,
}

impl Package {
    pub fn checked(self) -> Result<Self> {
        ensure!(!self.cases.is_empty(), "it has no test: no file's name ends in .in");
        let is_judged = ["checker", "interactor"].iter().any(|judge| self.fields.get(judge).is_some());
        match self.cases.iter().find(|case| case.answer.is_none() && !is_judged) {
            Some(case) => bail!("{} has no .ans or .out file", case.input),
            None => Ok(self),
        }
    }

    /// Writes the body to a temporary file, a test at a time. A problem that only this command will use has a `title`
    /// of its own, so that no other shares its id, and hides nothing.
    pub fn body(&self, title: Option<&str>) -> Result<fs::File> {
        let mut body = BufWriter::new(tempfile::tempfile()?);
        write!(body, r#"{{"title":{},"#, json!(title))?;
        for (name, value) in self.fields.as_object().into_iter().flatten() {
            write!(body, "{}:{value},", json!(name))?;
        }
        body.write_all(br#""tests":["#)?;
        for (index, Case { name, input, answer, group, hidden }) in self.cases.iter().enumerate() {
            let text = |file: &String| self.folder.text(file).map(|text| text.replace("\r\n", "\n"));
            let files = program::files(&self.folder.inner(&format!("{name}.files")), |_| true)?;
            let (name, hidden) = (name.strip_prefix("data/").unwrap_or(name), hidden.filter(|_| title.is_none()));
            let mut case = json!({ "name": name, "group": group, "hidden": hidden, "files": files });
            case["stdin"] = text(input)?.into();
            case["expected"] = answer.as_ref().map(text).transpose()?.into();
            body.write_all(if index > 0 { b"," } else { b"" })?;
            serde_json::to_writer(&mut body, &case)?;
        }
        body.write_all(b"]}")?;
        let mut file = body.into_inner()?;
        file.rewind()?;
        Ok(file)
    }
}

/// A contest's limit is on CPU time. The wall time leaves room for a busy machine and for an interactor's turns.
pub fn time_limits(seconds: f64) -> [(&'static str, u64); 2] {
    let (cpu_ms, ceiling) = ((seconds * 1000.0).ceil() as u64, tollbox_engine::Policy::DEFAULT.ceilings.timeout_ms);
    [("cpuMs", cpu_ms), ("timeoutMs", cpu_ms.saturating_mul(2).saturating_add(1000).min(ceiling).max(cpu_ms))]
}

pub fn note(text: impl std::fmt::Display) {
    eprintln!("{} {text}", style("note:").for_stderr().yellow().bold());
}
