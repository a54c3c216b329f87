//! A route's or a tool's description, cut down to travel in a header.

use std::sync::Arc;

use serde_json::Value;
use tollbox_pay::x402::Listing;

use crate::schema::Description;

/// The fields of a contest, for which a header has no room.
const UNLISTED: [&str; 11] = [
    "checker",
    "interactor",
    "groups",
    "timeMultipliers",
    "validatorFlags",
    "detail",
    "problem",
    "group",
    "hidden",
    "score",
    "maxScore",
];

pub(super) fn of_route(route: Description) -> Arc<Listing> {
    let Description { summary, request, answer, .. } = shortened(route);
    Listing::of_route(summary, (request.schema, request.example), (answer.schema, answer.example))
}

pub(super) fn of_tool(tool: Description) -> Arc<Listing> {
    let Description { name, summary, request, answer, .. } = shortened(tool);
    Listing::of_tool(name, summary, (request.schema, request.example), (answer.schema, answer.example))
}

/// The listing rides in the 402's header and comes back in the payment's, and proxies allow a header 8 KiB. So only
/// the request's own fields keep their descriptions, and the answer's inner parts go. `/openapi.json` has it all.
fn shortened(mut description: Description) -> Description {
    let Description { request, answer, .. } = &mut description;
    prune(&mut request.schema, 0, &|keyword, depth| {
        (keyword == "description" && depth > 1) || (matches!(keyword, "properties" | "required") && depth > 2)
    });
    prune(&mut answer.schema, 0, &|keyword, depth| {
        matches!(keyword, "description" | "required" | "minimum") || (keyword == "properties" && depth > 1)
    });
    description
}

/// Drops the keywords that constrain nothing, and those that are `unwanted` at their depth.
fn prune(schema: &mut Value, depth: usize, unwanted: &impl Fn(&str, usize) -> bool) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| !matches!(keyword.as_str(), "format" | "default") && !unwanted(keyword, depth));
    let deeper = |inner| prune(inner, depth + 1, unwanted);
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                fields.retain(|name, _| !UNLISTED.contains(&&**name));
                fields.values_mut().for_each(deeper);
            }
            ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().for_each(deeper),
            ("items" | "additionalProperties", inner) => deeper(inner),
            _ => {}
        }
    }
}
