//! Warnings of the fields in a request that its route does not have.

use std::sync::LazyLock;

use serde_ignored::Path;
use serde_json::Value;
use tollbox_engine::quoted;

use super::describe::describe;
use crate::route::Route;

const MAX_WARNINGS: usize = 10;
/// These belong to a job's place in a batch.
const BATCH_FIELDS: [&str; 4] = ["type", "id", "taskId", "task_id"];

/// Each route's fields, with `limits.cpuMs` and `tests[].name` for those within others.
static FIELDS: LazyLock<[(Route, Vec<String>); Route::ALL.len()]> =
    LazyLock::new(|| Route::ALL.map(|route| (route, fields_of(&describe(route).request.schema, ""))));

pub struct IgnoredFields {
    known: &'static [String],
    found: Vec<String>,
}

impl IgnoredFields {
    pub fn of(route: Route) -> Self {
        let known = FIELDS.iter().find(|(other, _)| *other == route).map_or(&[][..], |(_, fields)| fields);
        Self::among(known)
    }

    pub fn among(known: &'static [String]) -> Self {
        Self { known, found: Vec::new() }
    }

    /// A body is read in parts, so one part's fields are among those that another ignores.
    pub fn note(&mut self, path: &Path) {
        if self.found.len() < MAX_WARNINGS
            && let name = name_of(path)
            && !(self.known.contains(&name) || self.found.contains(&name) || BATCH_FIELDS.contains(&&*name))
        {
            self.found.push(name);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |name: &String| {
            let nearest = self.known.iter().max_by(|a, b| similarity(name, a).total_cmp(&similarity(name, b)));
            format!("`{name}` is not a field, and was ignored; the nearest is `{}`.", nearest.map_or("", |it| it))
        };
        self.found.iter().map(warning).collect()
    }
}

fn name_of(path: &Path) -> String {
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, .. } => name_of(parent) + "[]",
        Path::Map { parent, key } => nested(&name_of(parent), &quoted(key)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => name_of(parent),
    }
}

fn nested(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}.{name}") }
}

pub fn fields_of(schema: &Value, parent: &str) -> Vec<String> {
    let own = schema["properties"].as_object().into_iter().flatten().flat_map(|(name, inner)| {
        let name = nested(parent, name);
        fields_of(inner, &name).into_iter().chain([name])
    });
    let items = schema.get("items").into_iter().flat_map(|item| fields_of(item, &format!("{parent}[]")));
    own.chain(items).collect()
}

/// Compares the last parts, so that `timeout` finds `limits.timeoutMs`. A field in the same place wins a tie.
fn similarity(a: &str, b: &str) -> f64 {
    let [(a_parent, a), (b_parent, b)] = [a, b].map(|name| name.rsplit_once('.').unwrap_or(("", name)));
    let [a, b] = [a, b].map(|name| name.to_lowercase().replace(['_', '-'], ""));
    strsim::jaro_winkler(&a, &b) + if a_parent == b_parent { 0.05 } else { 0.0 }
}
