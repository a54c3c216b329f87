//! A route's answer as a tool's result.

use rmcp::model::{CallToolResult, ContentBlock, MetaObject, ResourceContents};
use serde_json::{Map, Value, json};

use super::Exchange;
use super::tools::LANGUAGE_FIELDS;

/// A model's context is small, so this much is shown of any text, unless the call sets `limits.outputBytes`.
const LONGEST_TEXT: usize = 16 << 10;
/// Models' APIs refuse a larger image, or a file that only has an image's name.
const LARGEST_IMAGE: usize = 5_000_000;
/// How each kind of image starts, in base64.
const IMAGES: [(&str, &str); 3] = [("iVBORw0KGgo", "image/png"), ("/9j/", "image/jpeg"), ("R0lGOD", "image/gif")];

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
            match serde_json::from_slice(&answer) {
                Ok(answer) => present(answer, sets_own_limit),
                // It echoes a case, and so can nest too deep to be read.
                Err(_) => failure(String::from_utf8_lossy(&answer)),
            }
        }
    };
    result.with_meta((!meta.is_empty()).then_some(MetaObject(meta)))
}

pub(super) fn of_languages(answer: Result<Value, String>, arguments: &Value) -> CallToolResult {
    let offers = match &answer {
        Ok(answer) => answer["data"]["languages"].as_array().map_or(&[][..], Vec::as_slice),
        Err(error) => return failure(error),
    };
    let brief = |offer: &Value| Value::from_iter(LANGUAGE_FIELDS.map(|field| (field, offer[field].clone())));
    let Some(wanted) = arguments["language"].as_str().map(str::trim).filter(|name| !name.is_empty()) else {
        return CallToolResult::structured(json!({ "languages": Value::from_iter(offers.iter().map(brief)) }));
    };
    let letters = |name: &str| name.to_lowercase().replace([' ', '-', '_', '.'], "");
    let is_wanted = |offer: &&Value| {
        let names =
            [&offer["name"], &offer["title"]].into_iter().chain(offer["aliases"].as_array().into_iter().flatten());
        names.filter_map(Value::as_str).any(|name| letters(name) == letters(wanted))
    };
    let Some(offer) = offers.iter().find(is_wanted) else {
        let names = Vec::from_iter(offers.iter().filter_map(|offer| offer["name"].as_str()));
        return failure(format!("that language is not installed; these are: {}", names.join(", ")));
    };
    let mut language = brief(offer);
    language["example"] = offer["example"].clone();
    CallToolResult::structured(json!({ "languages": [language] }))
}

fn failure(error: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(error)])
}

fn present(mut answer: Value, sets_own_limit: bool) -> CallToolResult {
    let mut answer = answer.get_mut("data").map(Value::take).unwrap_or(answer);
    let artifacts = answer.get_mut("artifacts").and_then(Value::as_array_mut).into_iter().flatten();
    let attachments = Vec::from_iter(artifacts.filter_map(Value::as_object_mut).filter_map(detach));
    if !sets_own_limit {
        shorten(&mut answer);
    }
    let mut result = CallToolResult::structured(answer);
    result.content.extend(attachments);
    result
}

/// Takes the content out of a file that is not text, since base64 means nothing to a model.
fn detach(artifact: &mut Map<String, Value>) -> Option<ContentBlock> {
    artifact.get("encoding").filter(|encoding| *encoding == "base64")?;
    artifact.shift_remove("encoding");
    let Value::String(content) = artifact.shift_remove("content")? else { return None };
    if let Some((_, kind)) =
        IMAGES.iter().find(|(start, _)| content.starts_with(start) && content.len() <= LARGEST_IMAGE)
    {
        return Some(ContentBlock::image(content, *kind));
    }
    let [name, kind] =
        ["name", "mediaType"].map(|field| artifact.get(field).and_then(Value::as_str).unwrap_or_default());
    let uri = format!("artifact:///{}", percent_encoding::utf8_percent_encode(name, NOT_IN_A_URI));
    Some(ContentBlock::resource(ResourceContents::blob(content, uri).with_mime_type(kind)))
}

const NOT_IN_A_URI: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'/');

/// Cuts the middle out of each long text, and says so in its place. True if it had to.
fn shorten(value: &mut Value) -> bool {
    match value {
        Value::String(text) if text.len() > LONGEST_TEXT => {
            let middle =
                text.floor_char_boundary(LONGEST_TEXT / 2)..text.ceil_char_boundary(text.len() - LONGEST_TEXT / 2);
            let note = format!("\n[{} bytes cut; set limits.outputBytes to see more]\n", middle.len());
            text.replace_range(middle, &note);
            true
        }
        Value::Array(items) => items.iter_mut().fold(false, |cut, item| shorten(item) | cut),
        Value::Object(fields) => {
            let cut = fields.values_mut().fold(false, |cut, field| shorten(field) | cut);
            if let (true, Some(truncated @ Value::Bool(_))) = (cut, fields.get_mut("truncated")) {
                *truncated = true.into();
            }
            cut
        }
        _ => false,
    }
}
