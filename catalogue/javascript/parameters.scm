(formal_parameters [(identifier) (array_pattern) (object_pattern)] @parameter @parameter.name)
(formal_parameters (assignment_pattern left: (_) @parameter.name @parameter.optional) @parameter)
(formal_parameters (rest_pattern (_) @parameter.name @parameter.rest) @parameter)
