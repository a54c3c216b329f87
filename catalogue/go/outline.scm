(function_declaration name: (_) @function.name parameters: (_) @function.parameters) @function
(function_declaration type_parameters: (_) @function.generic) @function
(function_declaration name: (_) @function.special (#any-of? @function.special "main" "init")) @function
(function_declaration name: (_) @action (#eq? @action "main"))
(method_declaration
  receiver: (_ (_ type: [(type_identifier) @function.class (pointer_type (type_identifier) @function.class)]))
  name: (_) @function.name parameters: (_) @function.parameters) @function

; In `a, b int` each name is a parameter.
(parameter_declaration name: (_) @parameter @parameter.name type: (_) @parameter.type)
(variadic_parameter_declaration name: (_) @parameter.name @parameter.rest) @parameter

(call_expression function: [(identifier) @reference (selector_expression field: (_) @reference)])
(argument_list (identifier) @reference)
(literal_element (identifier) @reference)

(package_clause) @note.package
(type_spec name: (_) @note.type)
(source_file (_) @definition)
