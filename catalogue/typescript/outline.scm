(required_parameter pattern: (_) @parameter.name) @parameter
(required_parameter pattern: (rest_pattern (_) @parameter.name @parameter.rest)) @parameter
(required_parameter value: (_) @parameter.optional) @parameter
(required_parameter pattern: (this) @parameter.receiver) @parameter
(optional_parameter pattern: (_) @parameter.name @parameter.optional) @parameter
[(required_parameter type: (_ (_) @parameter.type)) (optional_parameter type: (_ (_) @parameter.type))] @parameter

(function_declaration return_type: (_ (_) @function.returns)) @function
(method_definition return_type: (_ (_) @function.returns)) @function
(variable_declarator value: (_ return_type: (_ (_) @function.returns))) @function
(method_definition (accessibility_modifier) @function.private (#not-eq? @function.private "public")) @function

(program [
  (interface_declaration) (type_alias_declaration) (enum_declaration) (abstract_class_declaration)
  (ambient_declaration) (function_signature) (import_alias)
] @definition)
