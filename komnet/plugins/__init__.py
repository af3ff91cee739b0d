"""The pluggy hooks, and the built-in behaviour written as plugins."""
