"""The pages that are not a list or form of one kind of row."""
