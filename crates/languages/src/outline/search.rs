//! Runs a query over a tree, in time that is linear in the length of its lists.
//!
//! A list's items hang from a tree of hidden nodes, and tree-sitter's query cursor climbs that tree at each item. So
//! the cursor is kept out of long lists: each item is queried by itself, and references are found by a plain walk.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Language, Node, Query, QueryCursor, QueryError, StreamingIterator, Tree, TreeCursor};

/// Definitions are near the top of a tree, and a query's cost grows with depth.
const MAX_MATCH_DEPTH: u32 = 100;
/// A subtree of up to this many nodes is queried whole.
const MAX_WHOLE_NODES: usize = 500;

/// One match: each capture's name and node.
pub type Match<'a> = [(&'a str, Node<'a>)];

pub struct Search {
    query: Query,
    /// The kinds in each pattern `(parent (child) @reference)`, which would lead the cursor through a whole list.
    references: HashSet<(u16, u16)>,
    max_whole_nodes: usize,
}

impl Search {
    pub fn new(language: &Language, text: &str) -> Result<Self, QueryError> {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\((\w+) \((\w+)\) @reference\)\s*(?:;.*\s*)*$"));
        static KIND: LazyLock<Regex> = LazyLock::new(|| regex(r"\((\w+)"));
        let mut query = Query::new(language, text)?;
        let (patterns, kind) = (0..query.pattern_count(), |name: &str| language.id_for_node_kind(name, true));
        // A query that starts at a node sees neither its siblings nor its supertypes.
        let needs_whole_tree = patterns.clone().any(|index| !query.is_pattern_rooted(index))
            || KIND.captures_iter(text).any(|found| language.node_kind_is_supertype(kind(&found[1])));
        if needs_whole_tree {
            return Ok(Self { query, references: HashSet::new(), max_whole_nodes: usize::MAX });
        }
        let mut references = HashSet::new();
        for index in patterns {
            let pattern = &text[query.start_byte_for_pattern(index)..query.end_byte_for_pattern(index)];
            if let Some((_, [parent, child])) = REFERENCE.captures(pattern).map(|found| found.extract())
                && parent != "_"
                && child != "_"
            {
                references.insert((kind(parent), kind(child)));
                query.disable_pattern(index);
            }
        }
        Ok(Self { query, references, max_whole_nodes: MAX_WHOLE_NODES })
    }

    /// Calls `on_match` with each match, until it fails.
    pub fn run<'a, E>(
        &'a self,
        tree: &'a Tree,
        source: &str,
        on_match: impl FnMut(&Match<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (nodes, matches) = (tree.walk(), QueryCursor::new());
        Walk { search: self, source, nodes, matches, on_match }.visit(0, false)
    }
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

struct Walk<'a, 's, F> {
    search: &'a Search,
    source: &'s str,
    nodes: TreeCursor<'a>,
    matches: QueryCursor,
    on_match: F,
}

impl<'a, E, F: FnMut(&Match<'a>) -> Result<(), E>> Walk<'a, '_, F> {
    /// Visits the subtree at `self.nodes`. It `is_queried` if it lies in one that was queried whole.
    fn visit(&mut self, depth: u32, mut is_queried: bool) -> Result<(), E> {
        let (node, references) = (self.nodes.node(), &self.search.references);
        if !is_queried {
            is_queried = node.descendant_count() <= self.search.max_whole_nodes;
            self.query(node, if is_queried { MAX_MATCH_DEPTH - depth } else { 0 })?;
        }
        if (is_queried && references.is_empty()) || !self.nodes.goto_first_child() {
            return Ok(());
        }
        loop {
            let child = self.nodes.node();
            if child.is_named() && references.contains(&(node.kind_id(), child.kind_id())) {
                (self.on_match)(&[("reference", child)])?;
            }
            if depth < MAX_MATCH_DEPTH {
                self.visit(depth + 1, is_queried)?;
            }
            if !self.nodes.goto_next_sibling() {
                self.nodes.goto_parent();
                return Ok(());
            }
        }
    }

    /// Finds the matches that start at `node`, or at most `depth` below it.
    fn query(&mut self, node: Node<'a>, depth: u32) -> Result<(), E> {
        let (query, mut named) = (&self.search.query, Vec::new());
        self.matches.set_max_start_depth(Some(depth));
        let mut matches = self.matches.matches(query, node, self.source.as_bytes());
        while let Some(found) = matches.next() {
            named.clear();
            named.extend(found.captures.iter().map(|it| (query.capture_names()[it.index as usize], it.node)));
            (self.on_match)(&named)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::path::Path;

    use tree_sitter::Parser;

    use super::*;
    use crate::outline::grammars;

    fn matches(search: &Search, tree: &Tree, source: &str) -> BTreeSet<Vec<(String, usize)>> {
        let mut all = BTreeSet::new();
        let note = |found: &Match| {
            all.insert(found.iter().map(|(name, node)| (name.to_string(), node.id())).collect());
            Ok::<_, ()>(())
        };
        search.run(tree, source, note).unwrap();
        all
    }

    /// Checks that the smallest pieces give the matches of one plain query, and returns how many those are.
    fn check(grammar: &str, text: &str, source: &str) -> usize {
        let (language, mut parser) = (grammars::named(grammar).unwrap(), Parser::new());
        parser.set_language(&language).unwrap();
        let tree = parser.parse(source, None).unwrap();
        let query = Query::new(&language, text).unwrap();
        let whole = matches(&Search { query, references: HashSet::new(), max_whole_nodes: usize::MAX }, &tree, source);
        let mut search = Search::new(&language, text).unwrap();
        assert_eq!(matches(&search, &tree, source), whole, "{grammar}");
        if search.max_whole_nodes == MAX_WHOLE_NODES {
            search.max_whole_nodes = 0;
            assert_eq!(matches(&search, &tree, source), whole, "{grammar}");
        }
        whole.len()
    }

    #[test]
    fn a_query_in_pieces_finds_what_a_whole_one_does() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        for seed in fs::read_dir(root.join("fuzz/seeds/outline")).unwrap().map(Result::unwrap) {
            let name = seed.file_name().into_string().unwrap();
            let text = fs::read_to_string(root.join(format!("catalogue/{name}/outline.scm"))).unwrap();
            let source = String::from_utf8_lossy(&fs::read(seed.path()).unwrap()).repeat(20);
            assert!(check(&name, &text, &source) > 0, "{name}");
        }
    }

    #[test]
    fn a_long_list_keeps_its_matches_whatever_the_pattern_looks_at() {
        let source = format!("[{}]", "a, , 1,".repeat(MAX_WHOLE_NODES));
        for (text, count) in [
            ("(array (identifier) @reference) ; A comment\n(number) @other", 2),
            ("(array (_) @reference)", 2),
            ("(_ (identifier) @reference)", 1),
            ("((identifier) @first . (number))", 1),
            ("(primary_expression/number) @other", 1),
        ] {
            assert_eq!(check("javascript", text, &source), count * MAX_WHOLE_NODES, "{text}");
        }
    }
}
