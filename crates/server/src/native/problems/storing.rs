//! From the body of `POST /api/problems` to a stored problem.

use std::io::Read;
use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_ignored::Path;
use serde_json::{Value, json};
use tollbox_engine::{Engine, RequestedLimits};
use tollbox_pay::Key;

use super::answers::Stored;
use crate::guard::Client;
use crate::http::{ApiError, read_noting};
use crate::native::ignored::{IgnoredFields, fields_of};
use crate::native::suite::TestRequest;
use crate::problems::{EVERYONE, Manifest, Problems, Upload};
use crate::schema::Shape;

const MAX_TITLE_BYTES: usize = 256;
const MAX_SUBMITTERS: usize = 1000;

static FIELDS: LazyLock<Vec<String>> = LazyLock::new(|| fields_of(&request().schema, ""));

/// What a problem has beside the fields of `/api/test`.
#[derive(Deserialize, JsonSchema)]
struct OwnFields {
    /// For its owner to know it by. It counts as content.
    title: Option<String>,
    /// For every submission. Only the owner can change them in one.
    limits: Option<RequestedLimits>,
    /// The ids of other keys that may submit to it, or `*` for anyone who knows its id.
    submitters: Option<Vec<String>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Request {
    #[serde(flatten)]
    suite: TestRequest,
    #[serde(flatten)]
    own: OwnFields,
}

pub fn request() -> Shape {
    let mut shape = Shape::request::<Request>(json!({ "tests": [{ "stdin": "1 2\n", "expected": "3\n" }] }));
    if let Value::Object(fields) = &mut shape.schema["properties"] {
        fields.retain(|name, _| !["code", "entrypoint", "problem", "sharedProcess"].contains(&&**name));
    }
    shape.schema["required"] = json!(["tests"]);
    shape
}

/// Stores a problem with no server and no key, as the command line does. Returns its id.
pub async fn store(
    problems: &Problems,
    engine: &Arc<Engine>,
    body: impl Read + Send + 'static,
) -> Result<String, ApiError> {
    store_for(problems, engine, body, ("", "local"), None).await.map(|stored| stored.id)
}

pub async fn store_for(
    problems: &Problems,
    engine: &Arc<Engine>,
    body: impl Read + Send + 'static,
    (owner, caller): (&str, &str),
    client: Option<Client>,
) -> Result<Stored, ApiError> {
    let ((writer, turn), engine) = (problems.begin(owner, caller).await?, engine.clone());
    let read = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let upload = Upload::read(body, writer, &|bytes| client.as_ref().map_or(Ok(()), |it| it.reserve(bytes)))?;
        let mut ignored = IgnoredFields::among(&FIELDS);
        let note = &mut |path: Path| ignored.note(&path);
        let OwnFields { title, limits, submitters } = read_noting(&upload.json, note)?;
        let suite = read_noting::<TestRequest>(&upload.json, note)?.into_problem(&engine)?;
        if title.as_ref().is_some_and(|title| title.len() > MAX_TITLE_BYTES) {
            return Err(ApiError::too_large(format!("`title` is limited to {MAX_TITLE_BYTES} bytes")));
        }
        let mut manifest = Manifest { title, suite, limits: limits.unwrap_or_default() };
        let (id, writer) = upload.link(&mut manifest)?;
        engine.validate_problem(&manifest.suite, &manifest.limits)?;
        Ok::<_, ApiError>((id, writer, manifest, submitters.map(checked).transpose()?, ignored.warnings()))
    });
    let (id, writer, manifest, submitters, warnings) = read.await.map_err(ApiError::internal)??;
    let is_new = problems.finish((&id, owner), writer, manifest, submitters).await?;
    Ok(Stored { id, is_new, warnings })
}

pub fn checked(submitters: Vec<String>) -> Result<Vec<String>, ApiError> {
    if submitters.len() > MAX_SUBMITTERS {
        return Err(ApiError::too_large(format!("`submitters` is limited to {MAX_SUBMITTERS} keys; `*` is anyone")));
    }
    let check = |(index, id): (usize, &String)| match id.trim() {
        id if id == EVERYONE || Key::is_id(id) => Ok(id.into()),
        _ => Err(ApiError::invalid(format!(
            "`submitters[{index}]` must be `*` or a key's id, which GET /api/credits shows; never send a key's secret"
        ))),
    };
    submitters.iter().enumerate().map(check).collect()
}
