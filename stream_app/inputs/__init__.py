"""Files, messages and data frames, turned into clicks."""
