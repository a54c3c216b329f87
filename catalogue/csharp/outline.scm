[(class_declaration name: (_) @class.name) (struct_declaration name: (_) @class.name) (record_declaration name: (_) @class.name)] @class

[
  (method_declaration name: (_) @function.name parameters: (_) @function.parameters)
  (local_function_statement name: (_) @function.name parameters: (_) @function.parameters)
] @function
(method_declaration) @function @function.private
(method_declaration (modifier) @function.public (#any-of? @function.public "public" "internal")) @function
(method_declaration (modifier) @function.special (#eq? @function.special "override")) @function
(method_declaration name: (_) @function.special @action (#eq? @action "Main")) @function
(constructor_declaration) @scope

(parameter type: (_) @parameter.type name: (_) @parameter.name) @parameter
(parameter "=" @parameter.optional) @parameter
(parameter_list type: (_) @parameter.type name: (_) @parameter @parameter.name)

(invocation_expression function: [(identifier) @reference (member_access_expression name: (_) @reference)])
(argument (identifier) @reference)
(initializer_expression (identifier) @reference)

(using_directive) @note.using
(compilation_unit (_) @definition)
(global_statement (_) @action (#not-match? @action "^((public|private|static|async)\\s+)*[\\w<>\\[\\],?() ]+\\s+\\w+\\s*\\([^;]*\\)\\s*(\\{|=>)"))
