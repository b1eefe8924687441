"""The four wire protocols and the neutral types between them. Pure: no Django, no I/O."""
