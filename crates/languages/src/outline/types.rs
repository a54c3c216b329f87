use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize)]
pub struct Outline {
    /// Top-level functions and methods, but not those nested in a function.
    pub functions: Vec<Function>,
    pub classes: Vec<String>,
    /// The top level does more than import and define.
    pub acts: bool,
    pub has_errors: bool,
    /// The text of each capture named `note.…`, for glue and harnesses.
    pub notes: std::collections::BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub class: Option<String>,
    pub parameters: Vec<Parameter>,
    pub returns: Option<String>,
    /// Each capture named `function.…` that has no other meaning, such as `private` or `static`.
    pub marks: Vec<String>,
    /// Another function mentions it, and not just `main` or a constructor.
    pub is_called: bool,
    /// Another function or the top level mentions it.
    pub is_used: bool,
    /// In a design problem this stands for a class, and these are its methods.
    #[serde(default)]
    pub methods: Vec<Function>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub declared: Option<String>,
    pub optional: bool,
    /// Takes any number of arguments.
    pub rest: bool,
}

impl Function {
    pub fn is(&self, mark: &str) -> bool {
        self.marks.iter().any(|own| own == mark)
    }
}
