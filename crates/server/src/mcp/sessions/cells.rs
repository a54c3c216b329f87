//! The answer to a cell or a command, fitted to a model.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Map, Value};
use tollbox_engine::{Json, Node};

use crate::mcp::results::{MAX_ANSWER_BYTES, MAX_TEXT_BYTES, image_type, shorten_to};

/// Half of an answer is for its images, and half for its JSON.
const HALF_ANSWER_BYTES: usize = MAX_ANSWER_BYTES / 2;
/// Models' APIs limit the images of a request.
const MAX_IMAGES: usize = 20;
/// For a call that sets its own limit. Escapes can make a text six times as long, so the first that fits is used.
const LONG_TEXT_BYTES: [usize; 3] = [4 << 20, 1 << 20, 128 << 10];

pub fn present(answer: &[u8], sets_own_limit: bool) -> Result<CallToolResult, String> {
    let answer = Json::parse(&String::from_utf8_lossy(answer))
        .map_err(|error| format!("the call ran, but its answer cannot be shown: {error}"))?;
    let data = answer.node().get("data").ok_or("internal: the server does not answer as tollbox does")?;
    let (mut fields, mut outputs) = (Map::new(), Outputs::default());
    for (name, value) in data.fields() {
        match &*name.as_str().unwrap_or_default() {
            // A session has none.
            "artifacts" => {}
            "results" => value.items().for_each(|output| outputs.add(output, data)),
            name => _ = fields.insert(name.into(), serde_json::from_str(value.text()).unwrap_or_default()),
        }
    }
    if !outputs.texts.is_empty() {
        fields.insert("displayed".into(), outputs.texts.join("\n").into());
    }
    if outputs.images_left_out > 0 {
        fields.insert("imagesLeftOut".into(), outputs.images_left_out.into());
        fields.insert("truncated".into(), true.into());
    }
    let mut result = CallToolResult::structured(fit(&fields.into(), sets_own_limit));
    result.content.extend(outputs.images);
    Ok(result)
}

fn fit(answer: &Value, sets_own_limit: bool) -> Value {
    let shortened = |limit| {
        let mut answer = answer.clone();
        shorten_to(&mut answer, limit);
        answer
    };
    let mut longer = LONG_TEXT_BYTES.into_iter().filter(|_| sets_own_limit).map(shortened);
    longer.find(|answer| answer.to_string().len() <= HALF_ANSWER_BYTES).unwrap_or_else(|| shortened(MAX_TEXT_BYTES))
}

/// A cell's rich outputs, each in the one form that a model reads best.
#[derive(Default)]
struct Outputs {
    texts: Vec<String>,
    images: Vec<ContentBlock>,
    image_bytes: usize,
    images_left_out: usize,
}

impl Outputs {
    fn add(&mut self, output: Node, answer: Node) {
        let form = |kind| output.get(kind).and_then(|content| content.as_str());
        if let Some(image) = ["image/png", "image/jpeg", "image/gif"].into_iter().find_map(form) {
            return self.add_image(image.split_ascii_whitespace().collect());
        }
        let text = ["text/markdown", "text/latex", "text/plain", "text/html"].into_iter().find_map(form);
        // The last expression is among the outputs, and is shown already.
        let value = answer.get("value").and_then(|value| value.as_str());
        self.texts.extend(text.filter(|text| Some(text) != value.as_ref()).map(String::from));
    }

    fn add_image(&mut self, base64: String) {
        let has_room = self.images.len() < MAX_IMAGES && self.image_bytes + base64.len() <= HALF_ANSWER_BYTES;
        // A client refuses a whole result for one block that is not base64.
        let is_base64 = || base64::Engine::decode(&base64::prelude::BASE64_STANDARD, &base64).is_ok();
        match image_type(&base64).filter(|_| has_room && is_base64()) {
            Some(kind) => {
                self.image_bytes += base64.len();
                self.images.push(ContentBlock::image(base64, kind));
            }
            None => self.images_left_out += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn presented(data: Value) -> CallToolResult {
        present(json!({ "data": data }).to_string().as_bytes(), true).unwrap()
    }

    #[test]
    fn an_answer_fits_whatever_limit_the_call_sets() {
        let (text, image) = ("\0".repeat(1 << 20), json!({ "image/png": format!("/9j/{}", "A".repeat(3 << 20)) }));
        let results = [&image, &image, &image, &json!({ "image/png": "/9j/?" })];
        let result = presented(json!({ "stdout": text, "stderr": text, "truncated": false, "results": results }));
        let answer = result.structured_content.unwrap();
        assert_eq!((result.content.len(), &answer["imagesLeftOut"]), (3, &json!(2)));
        assert!(answer.to_string().len() <= HALF_ANSWER_BYTES && answer["truncated"] == true);
    }

    #[test]
    fn the_last_expression_is_shown_once() {
        let results = json!([{ "text/plain": "<Markdown>", "text/markdown": "# a" }, { "text/plain": "1" }]);
        let answer = presented(json!({ "value": "1", "results": results })).structured_content;
        assert_eq!(answer, Some(json!({ "value": "1", "displayed": "# a" })));
    }
}
