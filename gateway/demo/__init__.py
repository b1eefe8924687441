"""Simulated models for `serve --demo`: one for each provider protocol, reached over HTTP like any other."""
