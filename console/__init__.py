"""The admin: every page under /admin/. docs/admin.md describes it."""
