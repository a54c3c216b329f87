//! Copies between the workspace and a session, a file at a time and a piece at a time.

use std::io;
use std::path::{Path, PathBuf};

use axum::body::Body;
use bytes::BytesMut;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::client::{Content, Entry, SessionClient, cut_short};
use super::workspace::{Source, Workspace, is_git};
use crate::mcp::backend::Backend;

const MAX_ENTRIES: usize = 10_000;
const MAX_SKIPPED_SHOWN: usize = 20;
/// The longest name that Linux has.
const MAX_NAME_BYTES: usize = 255;
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct CopyRequest {
    /// The file or folder to copy; `.` for everything.
    path: String,
    /// The copy's own path; by default the same.
    to: Option<String>,
}

pub async fn copy_in(
    session: &SessionClient<'_, impl Backend>,
    workspace: &Workspace,
    CopyRequest { path, to }: CopyRequest,
) -> Result<CallToolResult, String> {
    let from = workspace.relative(path.as_ref());
    let mut walk = Walk::new(from, given(&to).unwrap_or(from), workspace);
    while let Some(step) = walk.pending.pop() {
        let copied = async {
            match workspace.read(&step.from).map_err(|error| error.to_string())? {
                Source::File(file, size) => {
                    walk.count_bytes(size)?;
                    session.write(&step.file_path().to_string_lossy(), upload(file.take(size))).await?;
                    walk.files += 1;
                    Ok(())
                }
                Source::Folder(names) => names.iter().try_for_each(|(name, is_plain)| {
                    walk.add(&step, &name.to_string_lossy(), *is_plain && name.to_str().is_some())
                }),
            }
        };
        copied.await.map_err(|cause| walk.failure(&step, &cause))?;
    }
    Ok(walk.report())
}

pub async fn copy_out(
    session: &SessionClient<'_, impl Backend>,
    workspace: &Workspace,
    CopyRequest { path, to }: CopyRequest,
) -> Result<CallToolResult, String> {
    let from = Path::new(&path);
    let same = if from.is_absolute() { from.file_name().unwrap_or_default().as_ref() } else { from };
    let mut walk = Walk::new(from, workspace.relative(given(&to).unwrap_or(same)), workspace);
    while let Some(step) = walk.pending.pop() {
        let copied = async {
            match session.read(&step.from.to_string_lossy()).await? {
                Content::File(body) => download(body, workspace, &step.file_path(), &mut walk).await,
                Content::Folder(entries) => {
                    entries.iter().try_for_each(|Entry { name, r#type, link_target, .. }| {
                        walk.add(&step, name, r#type != "other" && link_target.is_none())
                    })
                }
            }
        };
        copied.await.map_err(|cause| walk.failure(&step, &cause))?;
    }
    Ok(walk.report())
}

fn given(path: &Option<String>) -> Option<&Path> {
    path.as_deref().filter(|path| !path.is_empty()).map(Path::new)
}

fn upload(file: impl AsyncRead + Send + Sync + Unpin + 'static) -> reqwest::Body {
    let chunks = stream::try_unfold(file, |mut file| async move {
        let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
        let length = file.read_buf(&mut chunk).await?;
        Ok::<_, io::Error>((length > 0).then(|| (Frame::data(chunk.freeze()), file)))
    });
    reqwest::Body::wrap(StreamBody::new(chunks.fuse()))
}

/// Counts the bytes as they come, since a session can claim any size.
async fn download(body: Body, workspace: &Workspace, path: &Path, walk: &mut Walk) -> Result<(), String> {
    let cannot_write = |error: io::Error| format!("cannot write {}: {error}", path.display());
    let (mut new, mut chunks) = (workspace.create(path).map_err(cannot_write)?, body.into_data_stream());
    while let Some(chunk) = chunks.next().await.transpose().map_err(cut_short)? {
        walk.count_bytes(chunk.len() as u64)?;
        new.file.write_all(&chunk).await.map_err(cannot_write)?;
    }
    new.keep().await.map_err(cannot_write)?;
    walk.files += 1;
    Ok(())
}

/// A file or a folder that is still to be copied.
struct Step {
    from: PathBuf,
    to: PathBuf,
}

impl Step {
    /// As with `cp`, a file that is copied to `.` or `folder/` keeps its name.
    fn file_path(&self) -> PathBuf {
        let is_folder = self.to == Path::new(".") || self.to.to_string_lossy().ends_with('/');
        self.from.file_name().filter(|_| is_folder).map_or_else(|| self.to.clone(), |name| self.to.join(name))
    }
}

/// One copy's progress and limits.
#[derive(Default)]
struct Walk {
    pending: Vec<Step>,
    to: PathBuf,
    max_mb: u64,
    entries: usize,
    files: usize,
    bytes: u64,
    skipped: Vec<String>,
}

impl Walk {
    fn new(from: &Path, to: &Path, workspace: &Workspace) -> Self {
        let pending = vec![Step { from: from.into(), to: to.into() }];
        Self { pending, to: to.into(), max_mb: workspace.max_copy_mb, ..Self::default() }
    }

    /// Takes on an entry of `folder`. A link is never plain, so no walk goes in a circle.
    fn add(&mut self, folder: &Step, name: &str, is_plain: bool) -> Result<(), String> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(format!("a copy is limited to {MAX_ENTRIES} files and folders; copy a part, or an archive"));
        }
        let is_one_name = name.len() <= MAX_NAME_BYTES && Path::new(name).file_name().is_some_and(|only| only == name);
        // A name that is not UTF-8 has lost its bytes on the way.
        if is_plain && is_one_name && !is_git(name.as_ref()) && !name.contains(char::REPLACEMENT_CHARACTER) {
            self.pending.push(Step { from: folder.from.join(name), to: folder.to.join(name) });
        } else {
            let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
            self.skipped.push(format!("{}/{name}", folder.from.components().as_path().display()));
        }
        Ok(())
    }

    fn count_bytes(&mut self, bytes: u64) -> Result<(), String> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > self.max_mb << 20 {
            return Err(format!("a copy is limited to {} MiB, this command's --max-copy-mb", self.max_mb));
        }
        Ok(())
    }

    fn failure(&self, step: &Step, cause: &str) -> String {
        format!("copy_failed: {}: {cause} (files copied before it: {})", step.from.display(), self.files)
    }

    fn report(self) -> CallToolResult {
        let mut report = json!({ "to": self.to.to_string_lossy(), "files": self.files, "bytes": self.bytes });
        if !self.skipped.is_empty() {
            report["skippedCount"] = self.skipped.len().into();
            report["skipped"] = self.skipped.into_iter().take(MAX_SKIPPED_SHOWN).collect();
        }
        CallToolResult::structured(report)
    }
}

#[test]
fn only_a_single_name_is_taken_from_a_listing() {
    let (mut walk, folder) = (Walk::default(), Step { from: "a".into(), to: "b".into() });
    for name in ["", ".", "..", "../x", "/x", "x/y", "x/", ".GIT", &"x".repeat(256), "x"] {
        walk.add(&folder, name, true).unwrap();
    }
    assert_eq!(Vec::from_iter(walk.pending.iter().map(|step| &*step.to)), [Path::new("b/x")]);
}
