; Shared with C++.

(function_definition type: (_)? @function.returns declarator: [
  (function_declarator declarator: (identifier) @function.name parameters: (_) @function.parameters)
  (pointer_declarator declarator: [
    (function_declarator declarator: (identifier) @function.name parameters: (_) @function.parameters)
    (pointer_declarator declarator: (function_declarator declarator: (identifier) @function.name parameters: (_) @function.parameters))
  ]) @function.pointer
]) @function
(function_definition declarator: (_ declarator: (identifier) @function.special @action (#eq? @action "main"))) @function

(parameter_declaration declarator: (_) @parameter.name) @parameter @parameter.type
((parameter_declaration !declarator) @parameter @parameter.type (#not-eq? @parameter "void"))

(struct_specifier name: (_) @note.type body: (_))
(type_definition declarator: (type_identifier) @note.type)
(preproc_include path: (_) @note.include)

(call_expression function: (identifier) @reference)
(argument_list (identifier) @reference)
(initializer_list (identifier) @reference)

(translation_unit (_) @definition)
