//! How a route describes itself to catalogues and clients.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::http::Envelope;

/// A route that takes JSON by POST, or an MCP tool, whose `path` is its x402 resource.
pub(crate) struct Description {
    pub name: &'static str,
    pub path: &'static str,
    pub summary: &'static str,
    pub request: Shape,
    pub answer: Shape,
}

/// A route that catalogues do not list, such as one on a session.
pub(crate) struct Endpoint {
    pub name: &'static str,
    pub method: &'static str,
    pub path: &'static str,
    pub summary: &'static str,
    pub request: Option<Shape>,
    pub answer: Value,
}

impl Endpoint {
    pub fn new<T: JsonSchema>(
        name: &'static str,
        method: &'static str,
        path: &'static str,
        summary: &'static str,
    ) -> Self {
        Self { name, method, path, summary, request: None, answer: Shape::answer::<Envelope<T>>(Value::Null).schema }
    }

    pub fn taking<T: JsonSchema>(self, example: Value) -> Self {
        Self { request: Some(Shape::request::<T>(example)), ..self }
    }
}

pub(crate) struct Shape {
    pub schema: Value,
    pub example: Value,
}

impl Shape {
    pub fn request<T: JsonSchema>(example: Value) -> Self {
        Self::of::<T>(SchemaSettings::draft2020_12().for_deserialize(), example)
    }

    pub fn answer<T: JsonSchema>(example: Value) -> Self {
        Self::of::<T>(SchemaSettings::draft2020_12().for_serialize(), example)
    }

    /// The schema has no references, so it can be set inside another document.
    fn of<T: JsonSchema>(mut settings: SchemaSettings, example: Value) -> Self {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
        let mut schema = settings.into_generator().into_root_schema_for::<T>();
        for name in ["title", "description"] {
            schema.remove(name);
        }
        Self { schema: schema.to_value(), example }
    }
}
