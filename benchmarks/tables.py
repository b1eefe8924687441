def table(heads: list[str], rows: list[list[object]]) -> None:
    """In Markdown, ready for the docs."""
    lines = [heads, ["---"] * len(heads), *([_cell(value) for value in row] for row in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def _cell(value: object) -> str:
    return f"{value:.{2 if abs(value) < 10 else 1}f}" if isinstance(value, float) else str(value)
