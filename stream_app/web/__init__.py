"""The HTTP views that `serve`, `demo` and every worker share, and their client."""
