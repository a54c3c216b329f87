//! `read_file` and `write_file`, whose content passes through the model.

use axum::body::Body;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Content, Entry, SessionClient, cut_short, data_of};
use crate::mcp::backend::Backend;
use crate::mcp::results::{MAX_IMAGE_BYTES, MAX_TEXT_BYTES, image_type};

const MAX_READ_BYTES: usize = 1 << 20;
const MAX_IMAGE_FILE_BYTES: usize = MAX_IMAGE_BYTES / 4 * 3;
/// Enough to tell an image by.
const SIGNATURE_BYTES: usize = 9;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadRequest {
    /// Absolute, or relative to the work folder, which is `.`.
    path: String,
    /// How much to show: 16,384 by default, and at most 1,048,576.
    max_bytes: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WriteRequest {
    /// Absolute, or relative to the work folder.
    path: String,
    content: String,
}

pub async fn read(
    session: &SessionClient<'_, impl Backend>,
    ReadRequest { path, max_bytes }: ReadRequest,
) -> Result<CallToolResult, String> {
    let limit = max_bytes.filter(|&bytes| bytes > 0).unwrap_or(MAX_TEXT_BYTES).min(MAX_READ_BYTES);
    match session.read(&path).await? {
        Content::Folder(entries) => Ok(listing(&entries, limit)),
        Content::File(body) => present(&start_of(body, limit).await?, limit),
    }
}

pub async fn write(
    session: &SessionClient<'_, impl Backend>,
    WriteRequest { path, content }: WriteRequest,
) -> Result<CallToolResult, String> {
    let entry: Value = data_of(&session.write(&path, content.into()).await?)?;
    Ok(CallToolResult::structured(json!({ "path": entry["path"], "size": entry["size"] })))
}

/// Reads until there is more than can be shown.
async fn start_of(body: Body, limit: usize) -> Result<Vec<u8>, String> {
    let (mut chunks, mut start) = (body.into_data_stream(), Vec::new());
    while start.len() <= if image_kind(&start).is_some() { MAX_IMAGE_FILE_BYTES } else { limit.max(SIGNATURE_BYTES) }
        && let Some(chunk) = chunks.next().await
    {
        start.extend_from_slice(&chunk.map_err(cut_short)?);
    }
    Ok(start)
}

fn image_kind(start: &[u8]) -> Option<&'static str> {
    image_type(&BASE64_STANDARD.encode(start.get(..SIGNATURE_BYTES)?))
}

fn present(start: &[u8], limit: usize) -> Result<CallToolResult, String> {
    if let Some(kind) = image_kind(start) {
        if start.len() > MAX_IMAGE_FILE_BYTES {
            return Err(format!("too_large: an image is shown up to {MAX_IMAGE_FILE_BYTES} bytes; scale it down"));
        }
        let mut result = CallToolResult::structured(json!({ "mediaType": kind, "size": start.len() }));
        result.content.push(ContentBlock::image(BASE64_STANDARD.encode(start), kind));
        return Ok(result);
    }
    let (shown, truncated) = (&start[..start.len().min(limit)], start.len() > limit);
    if shown.contains(&0) {
        return Err("invalid_request: the file is neither text nor an image; open it with run_cell".into());
    }
    // The cut may fall within a character.
    let partial = shown.utf8_chunks().last().filter(|_| truncated).map_or(0, |chunk| chunk.invalid().len());
    let content = String::from_utf8_lossy(&shown[..shown.len() - partial]);
    Ok(CallToolResult::structured(json!({ "content": content, "truncated": truncated })))
}

fn listing(entries: &[Entry], mut room: usize) -> CallToolResult {
    let shown = Vec::from_iter(entries.iter().map_while(|Entry { name, r#type, size, .. }| {
        let entry = json!({ "name": name, "type": r#type, "size": size });
        room = room.checked_sub(entry.to_string().len())?;
        Some(entry)
    }));
    let truncated = shown.len() < entries.len();
    CallToolResult::structured(json!({ "entries": shown, "count": entries.len(), "truncated": truncated }))
}
