"""Lists and forms of rows."""
