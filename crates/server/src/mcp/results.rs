//! A route's answer as a tool's result.

use rmcp::model::{CallToolResult, ContentBlock, MetaObject, ResourceContents};
use serde_json::{Map, Value, json};
use tollbox_engine::{Json, Kind, Node};

use super::backend::Exchange;
use super::tools::LANGUAGE_FIELDS;

/// A result repeats its answer as text, as structured content and in a receipt, so the answer is kept small.
pub(super) const MAX_ANSWER_BYTES: usize = 16 << 20;
/// A model's context is small, so this much is shown of any text but a file's, unless the call sets `limits.outputBytes`.
pub(super) const MAX_TEXT_BYTES: usize = 16 << 10;
/// Models' APIs refuse a larger image, or a file that only has an image's name.
pub(super) const MAX_IMAGE_BYTES: usize = 5_000_000;
/// A tree takes fifty times the size of its JSON, so past this much in all, cases' values are shown as text.
const MAX_CASE_VALUE_BYTES: usize = 512 << 10;
const CASE_VALUES: [&str; 4] = ["input", "args", "expected", "actual"];
/// How each kind of image starts, in base64.
const IMAGES: [(&str, &str); 3] = [("iVBORw0KGgo", "image/png"), ("/9j/", "image/jpeg"), ("R0lGOD", "image/gif")];

pub(super) fn sets_own_limit(arguments: &Json) -> bool {
    let limit = arguments.node().get("limits").and_then(|limits| limits.get("outputBytes"));
    limit.is_some_and(|limit| limit.kind() != Kind::Null)
}

/// What the code did is a result. Only a call that was refused is an error.
pub(super) fn of_job(exchange: Exchange, request: &[u8], sets_own_limit: bool) -> CallToolResult {
    let Exchange { answer, challenge, settlement, receipt } = exchange;
    let mut meta = Map::from_iter(settlement.map(|settlement| ("x402/payment-response".into(), settlement)));
    let result = match (answer, challenge) {
        (Err(_), Some(challenge)) => CallToolResult::structured_error(challenge),
        (Err(error), None) => failure(error),
        (Ok(answer), _) => {
            if let Some(receipt) = receipt {
                // It signs these exact bytes, which the client would not otherwise have.
                let [request, response] = [request, &answer].map(String::from_utf8_lossy);
                meta.insert(
                    "tollbox/receipt".into(),
                    json!({ "jws": receipt, "request": request, "response": response }),
                );
            }
            let answer = String::from_utf8_lossy(&answer);
            match Json::parse(&answer) {
                Ok(answer) => present(answer.node(), sets_own_limit),
                // An answer echoes its cases, and so can nest too deep for a client to read.
                Err(_) => failure(answer),
            }
        }
    };
    result.with_meta((!meta.is_empty()).then_some(MetaObject(meta)))
}

pub(super) fn of_languages(answer: Result<Value, String>, wanted: Option<&str>) -> CallToolResult {
    let languages = match &answer {
        Ok(answer) => answer["data"]["languages"].as_array().map_or(&[][..], Vec::as_slice),
        Err(error) => return failure(error),
    };
    let brief = |info: &Value| Value::from_iter(LANGUAGE_FIELDS.map(|field| (field, info[field].clone())));
    let Some(wanted) = wanted.map(str::trim).filter(|name| !name.is_empty()) else {
        return CallToolResult::structured(json!({ "languages": Value::from_iter(languages.iter().map(brief)) }));
    };
    let letters = |name: &str| name.to_lowercase().replace([' ', '-', '_', '.'], "");
    let is_wanted = |info: &&Value| {
        let names = [&info["name"], &info["title"]].into_iter().chain(info["aliases"].as_array().into_iter().flatten());
        names.filter_map(Value::as_str).any(|name| letters(name) == letters(wanted))
    };
    let Some(info) = languages.iter().find(is_wanted) else {
        let names = Vec::from_iter(languages.iter().filter_map(|info| info["name"].as_str()));
        return failure(format!("that language is not installed; these are: {}", names.join(", ")));
    };
    let mut language = brief(info);
    language["example"] = info["example"].clone();
    CallToolResult::structured(json!({ "languages": [language] }))
}

pub(super) fn failure(error: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(error)])
}

fn present(answer: Node, sets_own_limit: bool) -> CallToolResult {
    let mut answer = tree(answer.get("data").unwrap_or(answer), &mut { MAX_CASE_VALUE_BYTES });
    let artifacts = answer.get_mut("artifacts").and_then(Value::as_array_mut).into_iter().flatten();
    let attachments = Vec::from_iter(artifacts.filter_map(Value::as_object_mut).filter_map(detach));
    if !sets_own_limit {
        shorten_to(&mut answer, MAX_TEXT_BYTES);
    }
    let mut result = CallToolResult::structured(answer);
    result.content.extend(attachments);
    result
}

/// Takes the size of each case's arrays and objects from `room`.
fn tree(node: Node, room: &mut usize) -> Value {
    let field = |(name, value): (Node, Node)| {
        let name = name.as_str().unwrap_or_default().into_owned();
        if !CASE_VALUES.contains(&&*name) || !matches!(value.kind(), Kind::Array | Kind::Object) {
            return (name, tree(value, room));
        }
        let Some(left) = room.checked_sub(value.text().len()) else { return (name, value.text().into()) };
        *room = left;
        (name, tree(value, &mut { usize::MAX }))
    };
    match node.kind() {
        Kind::Object => node.fields().map(field).collect(),
        Kind::Array => node.items().map(|item| tree(item, room)).collect(),
        _ => serde_json::from_str(node.text()).unwrap_or_default(),
    }
}

/// Takes the content out of a file that is not text, since base64 means nothing to a model.
fn detach(artifact: &mut Map<String, Value>) -> Option<ContentBlock> {
    artifact.get("encoding").filter(|encoding| *encoding == "base64")?;
    artifact.shift_remove("encoding");
    let Value::String(content) = artifact.shift_remove("content")? else { return None };
    if let Some(kind) = image_type(&content) {
        return Some(ContentBlock::image(content, kind));
    }
    let [name, kind] =
        ["name", "mediaType"].map(|field| artifact.get(field).and_then(Value::as_str).unwrap_or_default());
    let uri = format!("artifact:///{}", percent_encoding::utf8_percent_encode(name, NOT_IN_A_URI));
    Some(ContentBlock::resource(ResourceContents::blob(content, uri).with_mime_type(kind)))
}

/// The media type of an image that a model can be shown.
pub(super) fn image_type(base64: &str) -> Option<&'static str> {
    IMAGES.iter().find(|(start, _)| base64.starts_with(start) && base64.len() <= MAX_IMAGE_BYTES).map(|(_, kind)| *kind)
}

const NOT_IN_A_URI: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'/');

/// Cuts the middle out of each long text, and says so in its place. True if it had to.
pub(super) fn shorten_to(value: &mut Value, limit: usize) -> bool {
    match value {
        Value::String(text) if text.len() > limit => {
            let middle = text.floor_char_boundary(limit / 2)..text.ceil_char_boundary(text.len() - limit / 2);
            let note = format!("\n[{} bytes cut; set limits.outputBytes to see more]\n", middle.len());
            text.replace_range(middle, &note);
            true
        }
        Value::Array(items) => items.iter_mut().fold(false, |cut, item| shorten_to(item, limit) | cut),
        Value::Object(fields) => {
            // A file was asked for by name, and a part of one is of no use.
            let texts = fields.iter_mut().filter(|(name, _)| *name != "artifacts");
            let cut = texts.fold(false, |cut, (_, field)| shorten_to(field, limit) | cut);
            if let (true, Some(truncated @ Value::Bool(_))) = (cut, fields.get_mut("truncated")) {
                *truncated = true.into();
            }
            cut
        }
        _ => false,
    }
}
