(impl_item type: (_) @class.name) @class
[(struct_item name: (_) @note.type) (enum_item name: (_) @note.type)]
[(mod_item body: (_)) (trait_item)] @scope
((mod_item name: (_) @note.module !body))
(use_declaration) @note.use

(function_item name: (_) @function.name parameters: (_) @function.parameters) @function
(function_item return_type: (_) @function.returns) @function
(function_item (function_modifiers "async" @function.async)) @function
(function_item parameters: (_ (self_parameter) @function.method)) @function
((attribute_item) @function.annotated . (function_item) @function)
(function_item name: (_) @function.special @action (#eq? @action "main")) @function
(impl_item body: (_ (function_item name: (_) @function.special (#eq? @function.special "new")) @function))
(impl_item trait: (_) body: (_ (function_item) @function @function.special))
(impl_item "impl" @function.private body: (_ (function_item) @function))
(impl_item body: (_ (function_item (visibility_modifier) @function.public) @function))

(parameter pattern: (_) @parameter.name type: (_) @parameter.type) @parameter

(call_expression function: [(identifier) @reference (scoped_identifier name: (_) @reference) (field_expression field: (_) @reference)])
(arguments (identifier) @reference)
(array_expression (identifier) @reference)
(token_tree (identifier) @reference)

(source_file (_) @definition)
