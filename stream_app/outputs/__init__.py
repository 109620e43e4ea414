"""Results, written as files."""
