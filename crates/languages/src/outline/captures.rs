//! Assembles an outline from a query's captures. Several patterns may each add to what is known of one node.

use std::collections::{BTreeMap, HashMap, HashSet};

use regex::Regex;
use tree_sitter::{Node, Tree};

use super::search::Search;
use super::types::{Function, Outline, Parameter};

const MAX_PARAMETERS: usize = 1000;
/// Keywords and punctuation in a row that the parser could make nothing of.
const MAX_STRAY_TOKENS: usize = 300;

#[derive(Debug, thiserror::Error)]
#[error("a function has too many parameters; the limit is {MAX_PARAMETERS}")]
pub struct TooManyParameters;

type Result<T> = std::result::Result<T, TooManyParameters>;

/// Patterns that find types in comments.
pub struct DocumentedTypes {
    pub parameter: Option<Regex>,
    pub result: Option<Regex>,
}

/// A captured node, with its `kind.part` captures.
struct Found<'a> {
    node: Node<'a>,
    parts: BTreeMap<&'a str, Node<'a>>,
}

/// By kind, and then in the order of the source.
type Captures<'a> = HashMap<&'a str, BTreeMap<(usize, usize), Found<'a>>>;

/// Functions and actions that begin before `start` are left out.
pub fn outline(
    documented: &DocumentedTypes,
    search: &Search,
    tree: &Tree,
    source: &str,
    start: usize,
) -> Result<Outline> {
    if has_long_run_of_stray_tokens(tree) {
        return Ok(Outline { has_errors: true, ..Outline::default() });
    }
    let mut captures = gather(search, tree, source)?;
    let mut take = |kind| captures.remove(kind).unwrap_or_default().into_values().collect::<Vec<_>>();
    let text = |node: Node| source.get(node.byte_range()).unwrap_or_default();

    let mut found_functions = take("function");
    found_functions.extend(take("scope"));
    found_functions.sort_by_key(|found| found.node.start_byte());
    // `dedup_by` compares with the last one kept, so this drops all that are nested.
    found_functions.dedup_by(|inner, outer| inner.node.start_byte() < outer.node.end_byte());
    found_functions.retain(|found| found.parts.contains_key("name"));
    let enclosing = |node: Node| {
        let index =
            found_functions.partition_point(|found| found.node.start_byte() <= node.start_byte()).checked_sub(1)?;
        (node.end_byte() <= found_functions[index].node.end_byte()).then_some(index)
    };
    let name_of = |found: &Found| found.parts.get("name").map_or("", |&name| text(innermost(name))).to_owned();
    let classes: Vec<_> = take("class").into_iter().filter(|class| enclosing(class.node).is_none()).collect();

    let mut functions = Vec::new();
    let (mut open_classes, mut later_classes) = (Vec::new(), classes.iter().peekable());
    for found in &found_functions {
        let at = found.node.start_byte();
        open_classes.extend(std::iter::from_fn(|| later_classes.next_if(|class| class.node.start_byte() <= at)));
        open_classes.retain(|class| at < class.node.end_byte());
        // Of `private` and `public`, the later in the source holds.
        let place = |part| found.parts.get(part).map(Node::start_byte);
        let overruled = if place("public") >= place("private") { "private" } else { "public" };
        let marks =
            found.parts.keys().filter(|part| !["name", "parameters", "returns", "class", overruled].contains(part));
        functions.push(Function {
            name: name_of(found),
            class: found
                .parts
                .get("class")
                .map(|&class| text(class).into())
                .or(open_classes.last().map(|class| name_of(class))),
            returns: found.parts.get("returns").map(|&returns| text(returns).into()),
            marks: marks.map(|&mark| mark.into()).collect(),
            ..Function::default()
        });
    }

    let mut previous_end = 0;
    for found in take("parameter") {
        let is_listed = |&index: &usize| {
            let list = found_functions[index].parts.get("parameters").map(Node::byte_range).unwrap_or_default();
            list.start <= found.node.start_byte() && found.node.end_byte() <= list.end
        };
        // One that lies within another belongs to that one's type or default value.
        if let Some(index) = enclosing(found.node).filter(is_listed).filter(|_| found.node.start_byte() >= previous_end)
        {
            previous_end = found.node.end_byte();
            if !found.parts.contains_key("receiver") {
                functions[index].parameters.push(parameter(&found, name_of(&found), source));
            }
        }
    }

    if functions.iter().any(|function| function.parameters.len() > MAX_PARAMETERS) {
        return Err(TooManyParameters);
    }

    let mut mentions: HashMap<&str, HashSet<Option<usize>>> = HashMap::new();
    for found in take("reference") {
        mentions.entry(text(found.node)).or_default().insert(enclosing(found.node));
    }
    let mut comments_start = 0;
    for (index, function) in functions.iter_mut().enumerate() {
        let mut users = mentions.get(&*function.name).into_iter().flatten().filter(|&&user| user != Some(index));
        function.is_called = users.clone().flatten().any(|&user| !found_functions[user].parts.contains_key("special"));
        function.is_used = users.next().is_some();
        let end = found_functions[index].node.end_byte();
        read_documented_types(documented, source.get(comments_start..end).unwrap_or_default(), function);
        comments_start = end;
    }

    let definitions: HashSet<_> = take("definition").iter().map(|found| found.node.id()).collect();
    let root = tree.root_node();
    let is_action = |node: Node| node.end_byte() > start && !node.is_extra() && !definitions.contains(&node.id());
    let acts = take("action").iter().any(|found| found.node.start_byte() >= start)
        || root.named_children(&mut root.walk()).any(is_action);
    functions.drain(..found_functions.partition_point(|found| found.node.start_byte() < start));
    let notes = captures.iter().filter_map(|(kind, found)| {
        Some((kind.strip_prefix("note.")?.into(), found.values().map(|found| text(found.node).into()).collect()))
    });
    let classes = classes.iter().map(name_of).collect();
    Ok(Outline { functions, classes, acts, has_errors: root.has_error(), notes: notes.collect() })
}

/// A query takes quadratic time on such a run, as in a file of brackets that never close.
fn has_long_run_of_stray_tokens(tree: &Tree) -> bool {
    let (mut with_errors, mut cursor) = (vec![tree.root_node()], tree.walk());
    while let Some(node) = with_errors.pop() {
        let mut run = 0;
        for child in node.children(&mut cursor) {
            run = if node.is_error() && !child.is_named() { run + 1 } else { 0 };
            if run > MAX_STRAY_TOKENS {
                return true;
            }
            with_errors.extend(child.has_error().then_some(child));
        }
    }
    false
}

fn gather<'a>(search: &'a Search, tree: &'a Tree, source: &str) -> Result<Captures<'a>> {
    let mut captures = Captures::new();
    let (mut last_parameter_end, mut parameters_in_list) = (0, 0);
    search.run(tree, source, |found| {
        let named = || found.iter().copied();
        for (kind, node) in named().filter(|(name, _)| !name.contains('.') || name.starts_with("note.")) {
            let parts = named().filter_map(|(name, node)| Some((name.strip_prefix(kind)?.strip_prefix('.')?, node)));
            // Each item of a long list costs the query more, so a list past the limit is not read to its end.
            if kind == "parameter" && node.start_byte() >= last_parameter_end {
                let follows = source.get(last_parameter_end..node.start_byte()).is_some_and(|gap| gap.trim() == ",");
                (last_parameter_end, parameters_in_list) =
                    (node.end_byte(), if follows { parameters_in_list + 1 } else { 1 });
                // The first may be a receiver.
                if parameters_in_list > MAX_PARAMETERS + 1 {
                    return Err(TooManyParameters);
                }
            }
            let place = (node.start_byte(), usize::MAX - node.end_byte());
            let known =
                captures.entry(kind).or_default().entry(place).or_insert(Found { node, parts: BTreeMap::new() });
            for (part, node) in parts {
                let latest = known.parts.entry(part).or_insert(node);
                *latest = std::cmp::max_by_key(*latest, node, Node::start_byte);
            }
        }
        Ok(())
    })?;
    Ok(captures)
}

/// In C and its kin a name sits at the bottom of its declarator, as in `*names[]`.
fn innermost(mut node: Node) -> Node {
    while node.kind().ends_with("declarator")
        && let Some(inner) = node.child_by_field_name("declarator").or(node.named_child(0))
    {
        node = inner;
    }
    node
}

fn parameter(found: &Found, name: String, source: &str) -> Parameter {
    let declared = found.parts.get("type").and_then(|declared| {
        let (range, name) = (declared.byte_range(), found.parts.get("name").map(|&name| innermost(name).byte_range()));
        // A type that is captured with the name inside it, as in `int cells[3]`, is what surrounds the name.
        match name.filter(|name| range.contains(&name.start)) {
            Some(name) => Some(format!("{}{}", source.get(range.start..name.start)?, source.get(name.end..range.end)?)),
            None => source.get(range).map(String::from),
        }
    });
    let has = |part| found.parts.contains_key(part);
    Parameter {
        name,
        declared: declared.map(|text| text.trim().into()),
        optional: has("optional") || has("rest"),
        rest: has("rest"),
    }
}

fn read_documented_types(patterns: &DocumentedTypes, text: &str, function: &mut Function) {
    let documented = patterns.parameter.iter().flat_map(|pattern| pattern.captures_iter(text));
    let documented: HashMap<_, _> =
        documented.filter_map(|found| Some((found.name("name")?.as_str(), found.name("type")?.as_str()))).collect();
    for parameter in function.parameters.iter_mut().filter(|parameter| parameter.declared.is_none()) {
        parameter.declared = documented.get(&*parameter.name).map(|&declared| declared.into());
    }
    if function.returns.is_none() {
        let found = patterns.result.as_ref().and_then(|pattern| pattern.captures_iter(text).last());
        function.returns = found.and_then(|found| Some(found.name("type")?.as_str().into()));
    }
}
