//! A benchmark's problems, by their ids. They can take gigabytes, so they wait in a temporary file.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::benchmark::{Benchmark, Problem};
use super::rows;

const EXTENSIONS: [&str; 4] = ["gz", "json", "jsonl", "parquet"];

pub struct Problems {
    file: File,
    pub entries: Vec<Entry>,
    /// Places in `entries`, by [`short_id`].
    index: HashMap<String, Vec<usize>>,
}

pub struct Entry {
    pub id: String,
    pub language: String,
    offset: u64,
    length: usize,
}

impl Problems {
    pub fn read(path: &Path, benchmark: &Benchmark) -> Result<Self> {
        let mut paths = vec![path.to_owned()];
        if path.is_dir() {
            paths = fs::read_dir(path)?.flatten().map(|entry| entry.path()).collect();
            paths.retain(|path| {
                path.is_file()
                    && path.extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it)))
            });
            paths.retain(|path| !path.to_string_lossy().ends_with(".results.jsonl"));
            paths.sort();
        }
        let (mut problems, mut offset) =
            (Self { file: tempfile::tempfile()?, entries: Vec::new(), index: HashMap::new() }, 0);
        for path in &paths {
            for row in rows::read(path)? {
                let (number, text) = row?;
                let identify = || {
                    let problem = Problem::parse(&text)?;
                    anyhow::Ok((
                        benchmark.text(Some(&benchmark.description.id), &problem)?,
                        benchmark.language(&problem)?,
                    ))
                };
                let (id, language) = identify().with_context(|| format!("row {number} of {}", path.display()))?;
                let same = problems.index.entry(short_id(&id)).or_default();
                ensure!(
                    same.iter()
                        .all(|&other| (&problems.entries[other].id, &problems.entries[other].language)
                            != (&id, &language)),
                    "it has {id} twice"
                );
                same.push(problems.entries.len());
                problems.entries.push(Entry { id, language, offset, length: text.len() });
                problems.file.write_all(text.as_bytes())?;
                offset += text.len() as u64;
            }
        }
        ensure!(!problems.entries.is_empty(), "it holds no problems");
        Ok(problems)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Where either id is a bare number, `2` and `Mbpp/2` are the same problem.
    pub fn find(&self, id: &str, is_its_language: impl Fn(&str) -> bool) -> Result<&Entry> {
        let similar = self.index.get(&short_id(id)).into_iter().flatten().map(|&place| &self.entries[place]);
        let mut found = Vec::from_iter(
            similar.filter(|it| it.id.eq_ignore_ascii_case(id.trim()) || !it.id.contains('/') || !id.contains('/')),
        );
        if found.len() > 1 {
            found.retain(|entry| is_its_language(&entry.language));
            ensure!(found.len() == 1, "{id} is a problem in several languages; give each sample a `language`");
        }
        match found[..] {
            [entry] => Ok(entry),
            _ => bail!("the benchmark has no problem {id}; its first is {}", self.entries[0].id),
        }
    }

    /// What pass@k counts as one task.
    pub fn task_id(&self, entry: &Entry) -> String {
        let is_shared =
            self.index[&short_id(&entry.id)].iter().filter(|&&other| self.entries[other].id == entry.id).count() > 1;
        if is_shared { format!("{}/{}", entry.language, entry.id) } else { entry.id.clone() }
    }

    pub fn load(&self, entry: &Entry) -> Result<Problem> {
        let mut text = vec![0; entry.length];
        self.file.read_exact_at(&mut text, entry.offset)?;
        Problem::parse(str::from_utf8(&text)?)
    }
}

fn short_id(id: &str) -> String {
    id.trim().rsplit('/').next().unwrap_or_default().to_lowercase()
}
