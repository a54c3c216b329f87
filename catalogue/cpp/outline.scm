[(class_specifier name: (_) @class.name body: (_)) (struct_specifier name: (_) @class.name body: (_))] @class
(class_specifier name: (_) @note.type body: (_))
(namespace_definition name: (_) @note.namespace)

(function_definition type: (_) @function.returns declarator: [
  (function_declarator declarator: (field_identifier) @function.name parameters: (_) @function.parameters)
  (pointer_declarator declarator: (function_declarator declarator: (field_identifier) @function.name parameters: (_) @function.parameters))
  (reference_declarator (function_declarator declarator: [(identifier) (field_identifier)] @function.name parameters: (_) @function.parameters))
]) @function
((function_definition !type) @function @function.special)
(function_definition (storage_class_specifier) @function.static) @function
(template_declaration (function_definition) @function @function.generic)
(function_definition declarator: (_ parameters: (_ (_ type: (placeholder_type_specifier) @function.generic)))) @function

(class_specifier "class" @function.private body: (_ (function_definition) @function))
(field_declaration_list (access_specifier) @function.private (function_definition) @function (#not-eq? @function.private "public"))
(field_declaration_list (access_specifier) @function.public (function_definition) @function (#eq? @function.public "public"))

(optional_parameter_declaration type: (_) @parameter.type declarator: (_) @parameter.name @parameter.optional) @parameter

(call_expression function: (field_expression field: (_) @reference))
(call_expression function: (qualified_identifier name: (_) @reference))
