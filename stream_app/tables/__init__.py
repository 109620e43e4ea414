"""The session table and the count table. Each is an immutable value: a fold returns the next one."""
