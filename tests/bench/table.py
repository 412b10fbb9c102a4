"""The rows of the table that ./dev bench prints."""


def row(what: str, ours: str, peer: str = "", ratio: str = "", goal: str = "") -> None:
    print(f"{what:42}{ours:>10}{peer:>12}{ratio:>7}  {goal}".rstrip(), flush=True)


def verdict(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else 'MISSED'}"


def versus(what: str, ours: float, theirs: float, unit: str, most: float | None = None) -> None:
    """`most` is the goal for ours, as a share of theirs."""
    goal = "" if most is None else verdict(f"at least {1 / most:.2g}x", ours <= most * theirs)
    row(what, f"{ours:.1f} {unit}", f"{theirs:.1f} {unit}", f"{theirs / ours:.1f}x", goal)
