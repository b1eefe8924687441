"""The configuration file. The database stays the source of truth."""
