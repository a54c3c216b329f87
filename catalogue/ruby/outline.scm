[(class name: (_) @class.name) (module name: (_) @class.name)] @class

(method name: (_) @function.name parameters: (_)? @function.parameters) @function
(singleton_method name: (_) @function.name parameters: (_)? @function.parameters) @function
(method name: (_) @function.special (#any-of? @function.special "initialize" "to_s" "inspect")) @function
(body_statement (identifier) @function.private (method) @function (#eq? @function.private "private"))
[(do_block) (block)] @scope

(method_parameters (identifier) @parameter @parameter.name)
(optional_parameter name: (_) @parameter.name @parameter.optional) @parameter
(keyword_parameter name: (_) @parameter.name) @parameter
(keyword_parameter value: (_) @parameter.optional) @parameter
(splat_parameter name: (_) @parameter.name @parameter.rest) @parameter

(call method: (_) @reference)
(program (identifier) @reference)
(body_statement (identifier) @reference)
(then (identifier) @reference)
(if_modifier body: (identifier) @reference)

(program [(method) (singleton_method) (class) (module) (assignment)] @definition)
((program (call method: (_) @_name) @definition) (#any-of? @_name "require" "require_relative" "load" "include" "describe"))
((program (assignment right: (_) @_value) @action) (#match? @_value "^(gets|STDIN|\\$stdin|ARGF|readlines|check|test|run)"))
