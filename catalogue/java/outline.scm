[
  (class_declaration name: (_) @class.name) (record_declaration name: (_) @class.name)
  (enum_declaration name: (_) @class.name) (interface_declaration name: (_) @class.name)
] @class

(method_declaration type: (_) @function.returns name: (_) @function.name parameters: (_) @function.parameters body: (_)) @function
(method_declaration (modifiers "private" @function.private)) @function
(method_declaration (modifiers [(marker_annotation) (annotation)] @function.annotated)) @function
(method_declaration name: (_) @function.special @action (#eq? @action "main")) @function
(method_declaration name: (_) @function.special (#any-of? @function.special "toString" "equals" "hashCode" "compareTo")) @function
[(constructor_declaration) (field_declaration)] @scope

(formal_parameter name: (_) @parameter.name) @parameter @parameter.type
(spread_parameter (variable_declarator name: (_) @parameter.name)) @parameter @parameter.type

(method_invocation name: (_) @reference)
(method_reference (identifier) @reference .)

(package_declaration) @note.package
(import_declaration) @note.import
(program (_) @definition)
