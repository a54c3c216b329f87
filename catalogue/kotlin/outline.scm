[(class_declaration name: (_) @class.name) (object_declaration name: (_) @class.name)] @class

(function_declaration name: (_) @function.name (function_value_parameters) @function.parameters) @function
(function_declaration (modifiers (visibility_modifier) @function.private (#eq? @function.private "private"))) @function
(function_declaration (modifiers (function_modifier) @function.suspend (#eq? @function.suspend "suspend"))) @function
(function_declaration (modifiers (member_modifier) @function.special (#eq? @function.special "override"))) @function
(function_declaration name: (_) @function.special @action (#eq? @action "main")) @function
(companion_object (class_body (function_declaration) @function @function.static))
(object_declaration (class_body (function_declaration) @function @function.static))

(parameter . (identifier) @parameter.name . (_) @parameter.type) @parameter
(function_value_parameters (parameter) @parameter . "=" @parameter.optional)

(call_expression . (identifier) @reference)
(navigation_expression (identifier) @reference .)
(callable_reference (identifier) @reference .)

(package_header) @note.package
(source_file (_) @definition)
