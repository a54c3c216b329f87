//! Reads each case's input as a function's arguments.

use std::collections::{BTreeMap, HashMap};

use tollbox_languages::{Call, Function, Parameter};

use super::suite::Callee;
use crate::json::{Json, Kind, Node};
use crate::suite::Input;

pub struct Signature<'a> {
    parameters: &'a [Parameter],
    positions: HashMap<&'a str, usize>,
    required: usize,
    list_depth: usize,
}

/// How deeply the lists of a function's one parameter nest, by its type and by the inputs that can only be it.
pub fn list_depth(inputs: &[Input], function: &Function, call: &Call) -> usize {
    let signature = Signature::new(function, 0);
    let lists = inputs.iter().filter_map(|input| match input {
        Input::Value(list) if list.node().kind() == Kind::Array && signature.cannot_fit(list.node()) => {
            Some(list.node().array_depth())
        }
        _ => None,
    });
    let only = function.parameters.first().filter(|first| signature.takes_one() && !first.rest);
    only.and_then(|only| declared_depth(only, call)).max(lists.max()).unwrap_or(0)
}

impl<'a> Signature<'a> {
    pub fn of(callee: &'a Callee) -> Self {
        Self::new(&callee.function, callee.list_depth)
    }

    fn new(Function { parameters, .. }: &'a Function, list_depth: usize) -> Self {
        let named = parameters.iter().enumerate().filter(|(_, parameter)| !parameter.rest);
        let positions = named.map(|(position, parameter)| (&*parameter.name, position)).collect();
        Self { parameters, positions, required: parameters.iter().filter(|it| !it.optional).count(), list_depth }
    }

    /// Returns the list of arguments and, if they came by name, the parameter that each is for.
    pub fn arguments(&self, input: &Input) -> (Json, Option<Vec<&'a str>>) {
        let nothing = || Json::of(&[(); 0]);
        let args = match input {
            Input::Absent => nothing(),
            Input::Args(list) => list.clone(),
            Input::Stdin(text) => Json::of(&[text]),
            Input::Value(value) => match value.node().kind() {
                Kind::Array if !self.is_the_parameter(value.node()) => value.clone(),
                Kind::Null if self.parameters.is_empty() => nothing(),
                Kind::Object if let Some(given) = self.by_name(value.node()) => {
                    let names = given.keys().map(|&position| &*self.parameters[position].name).collect();
                    return (Json::of(&Vec::from_iter(given.into_values())), Some(names));
                }
                _ => Json::of(&[value]),
            },
        };
        (args, None)
    }

    fn takes_one(&self) -> bool {
        self.required == 1 || self.parameters.len() == 1
    }

    /// Whether the list cannot be the arguments of a function that takes one.
    fn cannot_fit(&self, list: Node) -> bool {
        let (count, most) = (list.items().take(self.parameters.len() + 1).count(), self.parameters.len());
        self.takes_one() && (count < self.required || count > most) && !self.parameters.iter().any(|it| it.rest)
    }

    /// A list no deeper than the one parameter's is the parameter itself.
    fn is_the_parameter(&self, list: Node) -> bool {
        match list.text() {
            _ if self.cannot_fit(list) => true,
            // A null tree or an empty list, as an argument.
            "[null]" | "[[]]" => false,
            _ => self.takes_one() && list.array_depth() <= self.list_depth,
        }
    }

    /// The object's values by position, if it names every required parameter and nothing else.
    fn by_name<'v>(&self, object: Node<'v>) -> Option<BTreeMap<usize, Node<'v>>> {
        let mut given = BTreeMap::new();
        for (key, value) in object.fields() {
            given.insert(*self.positions.get(&*key.as_str()?)?, value);
        }
        let mut parameters = self.parameters.iter().enumerate();
        let is_complete = parameters.all(|(position, parameter)| parameter.optional || given.contains_key(&position));
        (is_complete && (!given.is_empty() || self.parameters.is_empty())).then_some(given)
    }
}

fn declared_depth(parameter: &Parameter, call: &Call) -> Option<usize> {
    Some(call.lists.find_iter(&call.not_lists.replace_all(parameter.declared.as_ref()?, "")).count())
}
