"""Tenants, their members and keys, and what they may spend."""
