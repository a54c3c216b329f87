; An array's length, and the out-parameters for a returned array's, can be left out of a case.
((parameter_list (parameter_declaration) @_array . (parameter_declaration declarator: (identifier) @parameter.optional) @parameter)
  (#match? @_array "[*\\[]")
  (#not-match? @_array "^(const +)?char *(const *)?(\\* *\\w+|\\w+ *\\[\\w*\\])$")
  (#match? @parameter.optional "(?i)^n$|size|len|count$"))
((parameter_declaration declarator: (pointer_declarator) @parameter.optional) @parameter
  (#match? @parameter.optional "(?i)(col_?size|return_?(column_?)?sizes?|(out|result)_?(size|len|length|count))$"))
