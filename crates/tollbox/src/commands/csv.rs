//! Rows of text for a spreadsheet.

/// A field that a spreadsheet would run as a formula gets a leading apostrophe.
pub fn line<'a>(fields: impl Iterator<Item = &'a str>) -> String {
    let cell = |field: &str| {
        let guard = if field.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        let quote = if field.contains([',', ';', '"', '\t', '\r', '\n']) { "\"" } else { "" };
        format!("{quote}{guard}{}{quote}", field.replace('"', "\"\""))
    };
    fields.map(cell).collect::<Vec<_>>().join(",")
}
