"""Faults against real processes (`make chaos`), and fuzzing (`make fuzz`). docs/resilience.md has the promises."""
