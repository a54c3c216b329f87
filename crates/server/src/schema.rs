//! How a route describes itself to catalogues and clients.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

/// A route that takes JSON by POST, or an MCP tool, whose `path` is its x402 resource.
pub(crate) struct Description {
    pub name: &'static str,
    pub path: &'static str,
    pub summary: &'static str,
    pub request: Shape,
    pub answer: Shape,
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
