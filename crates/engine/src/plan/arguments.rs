//! Reads each case's input as a function's arguments.

use std::collections::{BTreeMap, HashMap};

use tollbox_languages::{Call, Function, Parameter};

use crate::job::{Case, Input};
use crate::json::{Json, Kind, Node};

/// How a case's input becomes arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Passing {
    Nothing,
    /// The input is the one argument.
    Single,
    /// The input is the list of arguments.
    Spread,
    /// The input is an object, whose keys name parameters.
    ByName,
}

pub struct Signature<'a> {
    parameters: &'a [Parameter],
    positions: HashMap<&'a str, usize>,
}

pub fn read(cases: &[Case], function: &Function, call: &Call) -> Vec<Passing> {
    let (parameters, signature) = (&function.parameters[..], Signature::of(function));
    let required = parameters.iter().filter(|parameter| !parameter.optional).count();
    let takes_one = required == 1 || parameters.len() == 1;
    let cannot_fit = |list: Node| {
        let count = list.items().take(parameters.len() + 1).count();
        takes_one && (count < required || count > parameters.len()) && !parameters.iter().any(|p| p.rest)
    };
    let lists = cases.iter().filter_map(|case| match &case.input {
        Input::Value(list) if list.node().kind() == Kind::Array && cannot_fit(list.node()) => {
            Some(list.node().array_depth())
        }
        _ => None,
    });
    let declared =
        parameters.first().filter(|first| takes_one && !first.rest).and_then(|first| declared_depth(first, call));
    // How deeply the one parameter's lists nest. A list no deeper than that is the parameter itself.
    let wanted = declared.max(lists.max()).unwrap_or(0);
    let is_the_parameter = |list: Node| match list.text() {
        _ if cannot_fit(list) => true,
        // A null tree or an empty list, as an argument.
        "[null]" | "[[]]" => false,
        _ => takes_one && list.array_depth() <= wanted,
    };
    let read = |case: &Case| match &case.input {
        Input::Absent => Passing::Nothing,
        Input::Args(_) => Passing::Spread,
        Input::Stdin(_) => Passing::Single,
        Input::Value(value) => match value.node().kind() {
            Kind::Array if !is_the_parameter(value.node()) => Passing::Spread,
            Kind::Null if parameters.is_empty() => Passing::Nothing,
            Kind::Object if signature.by_name(value.node()).is_some() => Passing::ByName,
            _ => Passing::Single,
        },
    };
    cases.iter().map(read).collect()
}

impl<'a> Signature<'a> {
    pub fn of(Function { parameters, .. }: &'a Function) -> Self {
        let named = parameters.iter().enumerate().filter(|(_, parameter)| !parameter.rest);
        Self { parameters, positions: named.map(|(position, parameter)| (&*parameter.name, position)).collect() }
    }

    /// Returns the list of arguments and, if they came by name, the parameter that each is for.
    pub fn arguments(&self, input: &Json, passing: Passing) -> (Json, Option<Vec<&'a str>>) {
        match passing {
            Passing::Nothing => (Json::of(&[(); 0]), None),
            Passing::Single => (Json::of(&[input]), None),
            Passing::Spread => (input.clone(), None),
            Passing::ByName => {
                let given = self.by_name(input.node()).unwrap_or_default();
                let names = given.keys().map(|&position| &*self.parameters[position].name).collect();
                (Json::of(&Vec::from_iter(given.into_values())), Some(names))
            }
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
