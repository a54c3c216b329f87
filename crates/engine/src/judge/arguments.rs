//! Reads each case's input as a function's arguments.

use serde::Serialize;
use serde_json::{Map, Value};
use tollbox_languages::{Call, Function, Parameter};

use crate::{Case, Input};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Arguments {
    pub args: Vec<Value>,
    /// When they came by name, the parameter that each is for. Some may be left out between them.
    pub names: Option<Vec<String>>,
}

pub fn read(cases: &[Case], function: &Function, call: &Call) -> Vec<Arguments> {
    let parameters = &function.parameters[..];
    let required = parameters.iter().filter(|parameter| !parameter.optional).count();
    let takes_one = required == 1 || parameters.len() == 1;
    let cannot_fit = |items: &[Value]| {
        takes_one && (items.len() < required || items.len() > parameters.len()) && !parameters.iter().any(|p| p.rest)
    };
    let lists = cases.iter().filter_map(|case| match &case.input {
        Input::Value(list @ Value::Array(items)) if cannot_fit(items) => Some(depth(list)),
        _ => None,
    });
    let declared =
        parameters.first().filter(|first| takes_one && !first.rest).and_then(|first| declared_depth(first, call));
    // How deeply the one parameter's lists nest. A list no deeper than that is the parameter itself.
    let wanted = declared.max(lists.max()).unwrap_or(0);
    let is_the_parameter = |list: &Value, items: &[Value]| match items {
        _ if cannot_fit(items) => true,
        // A null tree or an empty list, as an argument.
        [Value::Null] => false,
        [Value::Array(inner)] if inner.is_empty() => false,
        _ => takes_one && depth(list) <= wanted,
    };
    let one = |value: &Value| Arguments { args: vec![value.clone()], names: None };
    let read = |case: &Case| match &case.input {
        Input::Absent => Arguments::default(),
        Input::Args(args) => Arguments { args: args.clone(), names: None },
        Input::Value(list @ Value::Array(items)) if !is_the_parameter(list, items) => {
            Arguments { args: items.clone(), names: None }
        }
        Input::Value(Value::Null) if parameters.is_empty() => Arguments::default(),
        Input::Value(object @ Value::Object(fields)) => by_name(fields, parameters).unwrap_or_else(|| one(object)),
        Input::Value(value) | Input::Stdin(value) => one(value),
    };
    cases.iter().map(read).collect()
}

fn by_name(fields: &Map<String, Value>, parameters: &[Parameter]) -> Option<Arguments> {
    let given = |parameter: &Parameter| fields.get(&parameter.name).filter(|_| !parameter.rest);
    let (names, args): (Vec<_>, Vec<_>) =
        parameters.iter().filter_map(|p| Some((p.name.clone(), given(p)?.clone()))).unzip();
    let complete = parameters.iter().all(|parameter| parameter.optional || given(parameter).is_some());
    (complete && names.len() == fields.len() && (!fields.is_empty() || parameters.is_empty()))
        .then_some(Arguments { args, names: Some(names) })
}

fn declared_depth(parameter: &Parameter, call: &Call) -> Option<usize> {
    Some(call.lists.find_iter(&call.not_lists.replace_all(parameter.declared.as_ref()?, "")).count())
}

fn depth(value: &Value) -> usize {
    value.as_array().map_or(0, |items| 1 + items.iter().map(depth).max().unwrap_or(0))
}
