/// The parsers that are compiled in.
pub fn named(name: &str) -> Option<tree_sitter::Language> {
    let grammar = match name {
        "javascript" => tree_sitter_javascript::LANGUAGE,
        "python" => tree_sitter_python::LANGUAGE,
        _ => return None,
    };
    Some(grammar.into())
}
