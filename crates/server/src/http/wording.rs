//! Says in JSON's terms what serde says in Rust's.

use tollbox_engine::quoted;

/// `field` is `.` for the body itself.
pub fn of_wrong_value(field: &str, message: &str) -> String {
    // The field's name gives the place. A line and a column would be those of a body that a client library wrote.
    let message = message.rsplit_once(" at line ").map_or(message, |(message, _)| message);
    let subject = if field == "." { "the body".into() } else { format!("`{field}`") };
    let Some((found, wanted)) = message.rsplit_once(", expected ") else {
        return format!("{subject}: {}", quoted(message));
    };
    format!("{subject} must be {}, not {}", describe_wanted(wanted), quoted(describe_found(found)))
}

fn describe_wanted(wanted: &str) -> &str {
    match wanted {
        _ if wanted.starts_with("struct ") || wanted == "a map" => "an object",
        _ if wanted.starts_with("a nonzero ") => "a whole number above 0",
        "a sequence" => "a list",
        "a boolean" => "true or false",
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "i32" | "i64" => "a whole number",
        "f64" => "a number",
        _ => wanted,
    }
}

fn describe_found(found: &str) -> &str {
    const KINDS: [&str; 7] =
        ["invalid type: ", "invalid value: ", "unknown variant ", "integer ", "floating point ", "boolean ", "string "];
    match KINDS.iter().fold(found, |found, kind| found.strip_prefix(kind).unwrap_or(found)) {
        list if list == "sequence" || list.starts_with("invalid length ") => "a list",
        "map" => "an object",
        value => value,
    }
}
