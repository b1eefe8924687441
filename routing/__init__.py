"""Providers, models and deployments, and which of them serves a request."""
