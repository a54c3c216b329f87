(class_declaration name: (_) @class.name) @class

[
  (function_definition name: (_) @function.name parameters: (_) @function.parameters)
  (method_declaration name: (_) @function.name parameters: (_) @function.parameters)
] @function
[(function_definition return_type: (_) @function.returns) (method_declaration return_type: (_) @function.returns)] @function
(method_declaration (visibility_modifier) @function.private (#not-eq? @function.private "public")) @function
(method_declaration name: (_) @function.special (#match? @function.special "^__")) @function

(simple_parameter name: (_ (name) @parameter.name)) @parameter
(simple_parameter type: (_) @parameter.type) @parameter
(simple_parameter default_value: (_) @parameter.optional) @parameter
(variadic_parameter name: (_ (name) @parameter.name @parameter.rest)) @parameter

(function_call_expression function: (name) @reference)
[(member_call_expression name: (_) @reference) (scoped_call_expression name: (_) @reference)]
(string_content) @reference

(program [
  (php_tag) (php_end_tag) (declare_statement) (namespace_definition) (namespace_use_declaration)
  (function_definition) (class_declaration) (interface_declaration) (trait_declaration) (enum_declaration) (const_declaration)
  (expression_statement [
    (require_expression) (require_once_expression) (include_expression) (include_once_expression) (assignment_expression)
  ])
] @definition)
((program (expression_statement (assignment_expression right: (_) @_value)) @action)
  (#match? @_value "STDIN|php://stdin|^(check|test|run|readline)"))
