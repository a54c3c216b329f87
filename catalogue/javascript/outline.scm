; Shared with TypeScript, whose grammar differs only in its parameters.

[(class_declaration name: (_) @class.name) (class name: (_) @class.name)] @class

[
  (function_declaration name: (_) @function.name parameters: (_) @function.parameters)
  (generator_function_declaration name: (_) @function.name parameters: (_) @function.parameters)
  (variable_declarator name: (identifier) @function.name value: [
    (arrow_function parameters: (_) @function.parameters)
    (arrow_function parameter: (_) @function.parameters)
    (function_expression parameters: (_) @function.parameters)
    (generator_function parameters: (_) @function.parameters)
  ])
] @function
(class_body (method_definition name: (_) @function.name parameters: (_) @function.parameters) @function)
(class_body (method_definition "static" @function.static) @function)
(class_body (method_definition name: (_) @function.private (#match? @function.private "^[#_]")) @function)
(class_body (method_definition name: (_) @function.special (#eq? @function.special "constructor")) @function)
(class_body (method_definition ["get" "set"] @function.special) @function)

; exports.name = …, module.exports = …, module.exports = { name() {} } and export default …
(program (expression_statement (assignment_expression
  left: (member_expression object: (_) @_owner property: (_) @function.name)
  right: [
    (arrow_function parameters: (_) @function.parameters)
    (arrow_function parameter: (_) @function.parameters)
    (function_expression parameters: (_) @function.parameters)
  ]
  (#any-of? @_owner "module" "exports" "module.exports")) @function))
(program (expression_statement (assignment_expression right: (object [
  (method_definition name: (_) @function.name parameters: (_) @function.parameters)
  (pair key: (_) @function.name value: (_ parameters: (_) @function.parameters))
] @function))))
(export_statement "default" @function.name value: (_ parameters: (_) @function.parameters)) @function

; Name.prototype.method = …
((member_expression object: (identifier) @note.prototype property: (_) @_property) (#eq? @_property "prototype"))
; Jest runs these before the imports.
((program (expression_statement) @note.mock @definition) (#match? @note.mock "^jest\\.mock\\("))

; A callback's own functions are not top-level ones.
(arguments [(arrow_function) (function_expression)] @scope)

(arrow_function parameter: (identifier) @parameter @parameter.name)

(call_expression function: (identifier) @reference)
(call_expression function: (member_expression property: (_) @reference))
(new_expression constructor: (identifier) @reference)
(arguments (identifier) @reference)
(array (identifier) @reference)
(pair value: (identifier) @reference)

; What a top level may hold and still only import, define and register tests
(program [
  (hash_bang_line) (empty_statement) (import_statement) (export_statement)
  (function_declaration) (generator_function_declaration) (class_declaration)
  (lexical_declaration) (variable_declaration)
  (expression_statement [(string) (assignment_expression)])
] @definition)
((program (expression_statement) @definition)
  (#match? @definition "^(await +)?([xf]?describe|suite|[xf]?it|x?test|before\\w*|after\\w*)\\b[.\\w]*\\(|^require\\([^)]*\\);?$"))
((program (_ (variable_declarator value: (_) @_value)) @action)
  (#match? @_value "^(await +)?((check|test|run|main|verify)\\w*\\(|\\((async +)?(function|\\())|^[^={]*(readFileSync|process\\.stdin|createInterface)"))
