"""The embedded engine, and the queries and commands that it and a cluster both run."""
