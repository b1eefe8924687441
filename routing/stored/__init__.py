"""Stored responses and conversations. Every look-up is within one tenant; these functions block."""
