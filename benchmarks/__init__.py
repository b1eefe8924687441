"""Speed and memory, measured on real processes. docs/performance.md has the method."""
