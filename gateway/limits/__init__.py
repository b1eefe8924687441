"""Holding requests to their limits. accounts.ledger keeps the counts, and docs/limits.md has the rules."""
