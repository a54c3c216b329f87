//! What a tool's description says of this server: its limits and its libraries.

use serde_json::Value;

/// For each language. A description is in a model's context all the time.
const MAX_LIBRARIES: usize = 50;

/// The answer of `GET /api/languages`. A part that it lacks goes unsaid.
pub(super) struct Overview(pub Value);

impl Overview {
    /// `default_time` is the key of the time that a job gets unless it asks: `default` or `ceiling`.
    pub fn limits(&self, default_time: &str) -> Option<String> {
        let limit = |field: &str, kind: &str| self.0["data"]["limits"][field][kind].as_u64();
        let seconds = |kind| limit("timeoutMs", kind).map(|ms| ms as f64 / 1000.0);
        Some(format!(
            "A run gets {} s and {} MiB; `limits` can ask for up to {} s and {} MiB.",
            seconds(default_time)?,
            limit("memoryMb", "default")?,
            seconds("ceiling")?,
            limit("memoryMb", "ceiling")?,
        ))
    }

    pub fn libraries(&self) -> Option<String> {
        // Languages that share a runtime share its libraries, which are named once.
        let mut groups: Vec<(Vec<&str>, &Vec<Value>)> = Vec::new();
        for info in self.0["data"]["languages"].as_array()? {
            let (name, packages) = (info["name"].as_str()?, info["packages"].as_array()?);
            match groups.iter_mut().find(|(_, known)| *known == packages) {
                Some((names, _)) => names.push(name),
                None if packages.is_empty() => {}
                None => groups.push((vec![name], packages)),
            }
        }
        let sentence = |(names, packages): &(Vec<&str>, &Vec<Value>)| {
            let shown = Vec::from_iter(packages.iter().filter_map(Value::as_str).take(MAX_LIBRARIES));
            let more = if packages.len() > shown.len() { " and more" } else { "" };
            format!("Libraries for {}: {}{more}.", names.join(" and "), shown.join(", "))
        };
        (!groups.is_empty()).then(|| Vec::from_iter(groups.iter().map(sentence)).join(" "))
    }
}

#[test]
fn libraries_are_named_once_and_a_long_list_is_cut() {
    let languages = [("a", vec!["x", "y"]), ("b", vec![]), ("c", vec!["z"; MAX_LIBRARIES + 1]), ("d", vec!["x", "y"])];
    let languages = languages.map(|(name, packages)| serde_json::json!({ "name": name, "packages": packages }));
    let overview = Overview(serde_json::json!({ "data": { "languages": languages } }));
    let long = ["z"; MAX_LIBRARIES].join(", ");
    assert_eq!(overview.libraries(), Some(format!("Libraries for a and d: x, y. Libraries for c: {long} and more.")));
    assert_eq!(overview.limits("default"), None);
}
