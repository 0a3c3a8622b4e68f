"""Markdown tables for the benchmarks."""


def table(title, header, rows):
    """Print a table; floats get three decimals."""
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def beside(ours, quoted, digits=4):
    """Format our figure, with the published one in brackets if there is one."""
    return f"{ours:.{digits}f}" + ("" if quoted is None else f" ({float(quoted):.{digits}f})")


def verdict(is_met):
    return "met" if is_met else "**missed**"
