"""Motion and measurement models, each with its Jacobians."""
