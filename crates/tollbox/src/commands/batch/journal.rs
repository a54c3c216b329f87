//! The file of results. They are appended as they come, so that a kill loses none, and put in order at the end.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::jobs::JobSource;
use super::record::{RECORD_PREFIX, Record};

const HINT: &str = "delete it to start afresh, or choose another with --output";

pub struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    index: Index,
    /// How many results it had when it was opened.
    resumed: u64,
    run_id: String,
}

impl Journal {
    /// Loads the results that the file has. Records of errors are skipped, so their lines are tried again.
    pub fn open(path: &Path) -> Result<Self> {
        let is_new = !path.exists();
        let file = File::options().read(true).append(true).create(true).open(path)?;
        file.try_lock().map_err(|_| anyhow!("another batch is writing to it"))?;
        let mut prefix = [0; RECORD_PREFIX.len()];
        let read = file.read_at(&mut prefix, 0)?;
        ensure!(RECORD_PREFIX.starts_with(&prefix[..read]), "it holds something else than results; {HINT}");

        let (mut index, mut length, mut resumed) = (Index::new()?, 0, 0);
        let (mut reader, mut text) = (BufReader::new(&file), Vec::new());
        while reader.read_until(b'\n', &mut text)? > 0 && text.ends_with(b"\n") {
            if let Ok(record @ Record { passed: Some(_), .. }) = serde_json::from_slice(&text) {
                resumed += u64::from(index.get(record.line)?.is_none());
                index.set(
                    record.line,
                    IndexEntry { offset: length, length: text.len() as u64, digest: record.digest() },
                )?;
            }
            length += text.len() as u64;
            text.clear();
        }
        // A kill can leave half a line.
        file.set_len(length)?;

        let path = path.canonicalize()?;
        let run_id = fs::read_to_string(beside(&path, "run")).ok().filter(|id| !is_new && id.len() == 32);
        let run_id = run_id.map_or_else(|| start_run(&path), Ok)?;
        Ok(Self { path, file, length, index, resumed, run_id })
    }

    /// Counts the jobs, and those that have results. Fails, before anything runs, if a result is another job's.
    pub fn count_jobs(&self, jobs: &dyn JobSource) -> Result<(u64, u64)> {
        let (mut total, mut done) = (0, 0);
        for line in jobs.lines()? {
            let line = line?;
            total += 1;
            let number = line.number;
            match self.index.get(number)? {
                None => {}
                Some(entry) if entry.digest == (line.job)().record.digest() => done += 1,
                Some(_) => bail!("it has a result for line {number}, which is another job now; {HINT}"),
            }
        }
        ensure!(done == self.resumed, "it has results for lines that hold no job now; {HINT}");
        Ok((total, done))
    }

    /// Distinguishes this run from others of the same jobs. A resumed run keeps its id.
    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    pub fn has(&self, line: u64) -> Result<bool> {
        Ok(self.index.get(line)?.is_some())
    }

    pub fn append(&mut self, record: &Record) -> Result<()> {
        let mut text = serde_json::to_vec(record)?;
        text.push(b'\n');
        self.file.write_all(&text)?;
        let entry = IndexEntry { offset: self.length, length: text.len() as u64, digest: record.digest() };
        self.length += entry.length;
        Ok(self.index.set(record.line, entry)?)
    }

    /// Rewrites the file in the order of the jobs, and passes each record to `visit`.
    pub fn finish(self, mut visit: impl FnMut(&Record)) -> Result<()> {
        let draft = beside(&self.path, "sorted");
        let mut sorted = BufWriter::new(File::create(&draft)?);
        sorted.get_ref().set_permissions(self.file.metadata()?.permissions())?;
        for line in 1..=self.index.last_line {
            let Some(entry) = self.index.get(line)? else { continue };
            let mut text = vec![0; entry.length as usize];
            self.file.read_exact_at(&mut text, entry.offset)?;
            visit(&serde_json::from_slice(&text)?);
            sorted.write_all(&text)?;
        }
        sorted.into_inner()?.sync_all()?;
        fs::rename(draft, &self.path)?;
        Ok(fs::remove_file(beside(&self.path, "run"))?)
    }
}

fn beside(path: &Path, extension: &str) -> PathBuf {
    path.with_added_extension(extension)
}

fn start_run(path: &Path) -> io::Result<String> {
    let id = format!("{:032x}", fastrand::u128(..));
    let mut file = File::create(beside(path, "run"))?;
    file.write_all(id.as_bytes())?;
    file.sync_all().map(|()| id)
}

/// Where each line's record is. It is a temporary file, so that memory does not grow with the lines.
struct Index {
    file: File,
    last_line: u64,
}

struct IndexEntry {
    offset: u64,
    length: u64,
    digest: u64,
}

impl Index {
    const ENTRY_BYTES: u64 = 24;

    fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, last_line: 0 })
    }

    fn set(&mut self, line: u64, IndexEntry { offset, length, digest }: IndexEntry) -> io::Result<()> {
        self.last_line = self.last_line.max(line);
        let entry = [offset, length, digest].map(u64::to_ne_bytes);
        self.file.write_all_at(entry.as_flattened(), line.saturating_mul(Self::ENTRY_BYTES))
    }

    fn get(&self, line: u64) -> io::Result<Option<IndexEntry>> {
        let mut entry = [[0; 8]; 3];
        if line <= self.last_line && self.last_line > 0 {
            self.file.read_exact_at(entry.as_flattened_mut(), line * Self::ENTRY_BYTES)?;
        }
        let [offset, length, digest] = entry.map(u64::from_ne_bytes);
        Ok((length > 0).then_some(IndexEntry { offset, length, digest }))
    }
}
