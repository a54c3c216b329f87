//! Shapes a tool's schemas so that clients and models' APIs take them, and undoes that in a call's arguments.

use rmcp::model::JsonObject;
use serde_json::{Value, json};
use tollbox_engine::{Json, Kind, Node};

/// Ends the name of a field that holds another's value as JSON text.
const AS_TEXT: &str = "Json";
/// The guard counts a request's values to know its memory, and cannot see those inside a text.
const MAX_TEXT_BYTES: usize = 512 << 10;

/// The schema that a tool advertises for a request's. Pass its arguments through [`request_body`].
///
/// OpenAI's strict mode has the model send every field, and has no map and no value of any type. So each optional
/// field takes null, and a field that has such a part becomes JSON text: `env` is shown as `envJson`. Objects stay
/// open, so a call with the request's own field is still valid.
pub(super) fn input(request: Value) -> JsonObject {
    let mut schema = plain(request, true);
    shape_fields(&mut schema);
    schema
}

pub(super) fn output(answer: Value) -> JsonObject {
    plain(answer, false)
}

fn shape_fields(schema: &mut JsonObject) {
    if let Some(Value::Object(item)) = schema.get_mut("items") {
        shape_fields(item);
    }
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(fields)) = schema.get_mut("properties") else { return };
    let mut shaped_required = Vec::new();
    for (mut name, mut field) in std::mem::take(fields) {
        let is_required = required.iter().any(|it| *it == name);
        merge_constants(&mut field);
        if is_loose(&field) {
            let about = field["description"].as_str().unwrap_or_default();
            field = json!({ "type": "string", "description": format!("{about} As JSON text.").trim_start() });
            name += AS_TEXT;
        }
        field.as_object_mut().into_iter().for_each(shape_fields);
        if is_required {
            shaped_required.push(name.clone())
        } else {
            allow_null(&mut field)
        }
        fields.insert(name, field);
    }
    if !required.is_empty() {
        schema.insert("required".into(), shaped_required.into());
    }
}

/// A map, a value of any type, or a list of those.
fn is_loose(schema: &Value) -> bool {
    let is_typed = ["type", "anyOf", "oneOf"].iter().any(|keyword| schema.get(keyword).is_some());
    !is_typed || schema["additionalProperties"].is_object() || schema.get("items").is_some_and(is_loose)
}

/// Turns a choice of described strings into an `enum`, since clients want a `type` on each field.
fn merge_constants(field: &mut Value) {
    let Some(choices) = field["oneOf"].as_array().filter(|all| all.iter().all(|it| it["const"].is_string())) else {
        return;
    };
    let meaning = |it: &Value| Some(format!("`{}`: {}", it["const"].as_str()?, it["description"].as_str()?));
    let about = field["description"].as_str().map(String::from).into_iter().chain(choices.iter().filter_map(meaning));
    let names = Vec::from_iter(choices.iter().map(|it| &it["const"]));
    *field = json!({ "type": "string", "enum": names, "description": Vec::from_iter(about).join(" ") });
}

fn allow_null(field: &mut Value) {
    let mut types = match field.get("type").cloned() {
        Some(Value::Array(types)) => types,
        // smolagents does not count a whole number as a `number` in a list of types.
        Some(only) if only == "number" => vec![only, "integer".into()],
        Some(only) => vec![only],
        None => return,
    };
    types.push("null".into());
    field["type"] = types.into();
    // smolagents reads this in place of `required`.
    field["nullable"] = true.into();
    if let Some(Value::Array(names)) = field.get_mut("enum") {
        names.push(Value::Null);
    }
}

/// Keeps to the part of JSON Schema that every model's API and validator takes.
fn plain(schema: Value, without_null: bool) -> JsonObject {
    let Value::Object(mut keywords) = schema else { return JsonObject::new() };
    keywords.retain(|keyword, _| !matches!(keyword.as_str(), "format" | "default" | "minProperties"));
    if without_null {
        for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
            if let Some(Value::Array(choices)) = keywords.get_mut(keyword) {
                choices.retain(|choice| *choice != null);
            }
        }
        let only = |keyword| keywords.get(keyword)?.as_array().filter(|choices| choices.len() == 1)?.first().cloned();
        let (only_type, only_choice) = (only("type"), only("anyOf"));
        keywords.extend(only_type.map(|name| ("type".into(), name)));
        if let Some(Value::Object(mut choice)) = only_choice {
            keywords.remove("anyOf");
            choice.extend(keywords);
            return plain(choice.into(), without_null);
        }
    }
    let simplify = |inner: &mut Value| *inner = plain(inner.take(), without_null).into();
    for (keyword, value) in &mut keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(simplify),
            ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().for_each(simplify),
            ("items", inner) | ("additionalProperties", inner @ Value::Object(_)) => simplify(inner),
            _ => {}
        }
    }
    keywords
}

#[derive(Debug, thiserror::Error)]
pub(super) enum TextError {
    #[error("invalid_request: `{0}{AS_TEXT}` must be JSON text, in which a string has quotes of its own: {1}")]
    NotJson(String, String),
    #[error("too_large: JSON text is limited to {kib} KiB in all; send `{0}` in place of `{0}{AS_TEXT}`", kib = MAX_TEXT_BYTES >> 10)]
    TooLong(String),
}

/// A call's arguments as the request takes them. `request` gives the schema that [`input`] was given.
pub(super) fn request_body(arguments: &Json, request: impl FnOnce() -> Value) -> Result<String, TextError> {
    if !arguments.text().contains(&format!("{AS_TEXT}\":")) {
        return Ok(arguments.text().into());
    }
    let mut writer = BodyWriter { body: String::with_capacity(arguments.text().len()), room: MAX_TEXT_BYTES };
    writer.value(arguments.node(), &plain(request(), true).into())?;
    Ok(writer.body)
}

struct BodyWriter {
    body: String,
    /// For further JSON text.
    room: usize,
}

impl BodyWriter {
    /// Follows the schema, so that a name within a caller's own data is left alone.
    fn value(&mut self, node: Node, schema: &Value) -> Result<(), TextError> {
        match node.kind() {
            Kind::Array if schema["items"]["properties"].is_object() => {
                self.body.push('[');
                for item in node.items() {
                    self.separate();
                    self.value(item, &schema["items"])?;
                }
                self.body.push(']');
            }
            Kind::Object if schema["properties"].is_object() => {
                self.body.push('{');
                node.fields().try_for_each(|(key, value)| self.field(key, value, &schema["properties"]))?;
                self.body.push('}');
            }
            _ => self.body += node.text(),
        }
        Ok(())
    }

    fn field(&mut self, key: Node, value: Node, fields: &Value) -> Result<(), TextError> {
        let name = key.as_str().unwrap_or_default();
        let Some(name) = name.strip_suffix(AS_TEXT).filter(|name| fields.get(name).is_some_and(is_loose)) else {
            self.separate();
            self.body.extend([key.text(), ":"]);
            return self.value(value, &fields[&*name]);
        };
        let parsed = match value.as_str() {
            // A model that must send every field sends null or nothing for those that it does not want.
            Some(text) if text.trim().is_empty() => return Ok(()),
            None if value.kind() == Kind::Null => return Ok(()),
            Some(text) => {
                self.room = self.room.checked_sub(text.len()).ok_or_else(|| TextError::TooLong(name.into()))?;
                Some(Json::parse(&text).map_err(|error| TextError::NotJson(name.into(), error.to_string()))?)
            }
            None => None,
        };
        self.separate();
        self.body.extend(["\"", name, "\":", parsed.as_ref().map_or(value.text(), Json::text)]);
        Ok(())
    }

    fn separate(&mut self) {
        if !self.body.ends_with(['[', '{']) {
            self.body.push(',');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request() -> Value {
        let case = json!({ "type": "object", "properties": { "value": true }, "required": ["value"] });
        json!({ "type": "object", "required": ["cases"], "properties": {
            "cases": { "type": "array", "items": case },
            "env": { "type": ["object", "null"], "additionalProperties": { "type": "string" }, "description": "Names." },
            "mode": { "anyOf": [{ "oneOf": [{ "const": "a", "description": "First." }] }, { "type": "null" }] },
        }})
    }

    fn body_of(arguments: Value) -> Result<String, TextError> {
        request_body(&Json::of(&arguments), request)
    }

    #[test]
    fn every_field_has_a_type_and_each_optional_one_takes_null() {
        let value = json!({ "type": "string", "description": "As JSON text." });
        let case = json!({ "type": "object", "properties": { "valueJson": value }, "required": ["valueJson"] });
        let fields = json!({
            "cases": { "type": "array", "items": case },
            "envJson": { "type": ["string", "null"], "nullable": true, "description": "Names. As JSON text." },
            "mode": { "type": ["string", "null"], "nullable": true, "enum": ["a", null], "description": "`a`: First." },
        });
        assert_eq!(input(request())["properties"], fields);
    }

    #[test]
    fn json_text_becomes_its_field_and_a_callers_data_is_left_alone() {
        let cases = json!([
            { "valueJson": "[1.5, null]" }, { "valueJson": "null" }, { "valueJson": [2] }, { "valueJson": " " },
            { "value": { "valueJson": "1" } },
        ]);
        assert_eq!(
            body_of(json!({ "envJson": null, "cases": cases, "modeJson": "1" })).unwrap(),
            r#"{"cases":[{"value":[1.5,null]},{"value":null},{"value":[2]},{},{"value":{"valueJson":"1"}}],"modeJson":"1"}"#
        );
    }

    #[test]
    fn json_text_must_be_one_value_and_is_limited_in_all() {
        assert!(matches!(body_of(json!({ "envJson": r#"{},"mode":"a""# })), Err(TextError::NotJson(..))));
        let half = json!({ "valueJson": "1".repeat(MAX_TEXT_BYTES / 2) });
        assert!(body_of(json!({ "cases": [half, half] })).is_ok());
        assert!(matches!(body_of(json!({ "cases": [half, half], "envJson": "{}" })), Err(TextError::TooLong(_))));
    }
}
