"""Everything that learns. Only this package imports JAX, and only in the modules that need it."""
