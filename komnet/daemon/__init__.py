"""The background process: a caller of the library that never exits."""
