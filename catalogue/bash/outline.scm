(function_definition name: (_) @function.name) @function

(command_name) @reference
(command argument: (word) @reference)
(for_statement value: (word) @reference)
(array (word) @reference)

(program [(function_definition) (variable_assignment) (declaration_command)] @definition)
((program (command name: (_) @_name) @definition) (#any-of? @_name "source" "." "set" "shopt"))
