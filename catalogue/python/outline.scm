(class_definition name: (_) @class.name) @class

(function_definition name: (_) @function.name parameters: (_) @function.parameters) @function
(function_definition return_type: (_) @function.returns) @function
((function_definition name: (_) @function.private) @function (#match? @function.private "^_"))
((function_definition name: (_) @function.special) @function (#match? @function.special "^__.*__$"))
(assignment left: (identifier) @function.name right: (lambda parameters: (_)? @function.parameters)) @function

(parameters (identifier) @parameter @parameter.name)
(lambda_parameters (identifier) @parameter @parameter.name)
(typed_parameter . (identifier) @parameter.name type: (_) @parameter.type) @parameter
(default_parameter name: (_) @parameter.name @parameter.optional) @parameter
(typed_default_parameter name: (_) @parameter.name @parameter.optional type: (_) @parameter.type) @parameter
(list_splat_pattern (identifier) @parameter.name @parameter.rest) @parameter
((parameters . (_) @parameter @parameter.receiver) (#match? @parameter "^(self|cls)\\b"))

(call function: (identifier) @reference)
(attribute attribute: (identifier) @reference)
(argument_list (identifier) @reference)
(keyword_argument value: (identifier) @reference)
(decorator (identifier) @reference)

; What a top level may hold and still only import and define
(module [
  (import_statement) (import_from_statement) (future_import_statement) (pass_statement)
  (function_definition) (class_definition) (decorated_definition)
  (expression_statement [(string) (assignment) (ellipsis)])
] @definition)
((module (expression_statement) @definition)
  (#match? @definition "^(sys\\.(path\\.\\w+|setrecursionlimit)|unittest\\.main|pytest\\.main|doctest\\.testmod)\\("))
((module (if_statement) @definition)
  (#match? @definition "^if +__name__.*:\\s*(import \\w+\\s*)?((sys\\.)?exit\\(|raise SystemExit\\()?(unittest\\.main|pytest\\.main|doctest\\.testmod|pass).*\\s*$"))
((module (expression_statement (assignment right: (call function: (_) @_called))) @action)
  (#match? @_called "^(input|check.*|test.*|run.*|main|verify.*)$|^sys\\.stdin"))
