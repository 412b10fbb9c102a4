"""What a release promises, as lines of `name = value`. Today's facts must include them all."""

from pathlib import Path

Facts = dict[str, str]

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*.[0-9]*"))
ANY = "null"  # A JSON value that was not known, and so says nothing of its type.


def parse(text: str) -> Facts:
    return {name: value for name, _, value in (line.partition(" = ") for line in text.splitlines())}


def read(release: Path, part: str) -> Facts:
    facts = parse((release / f"{part}.txt").read_text())
    assert facts
    return facts


def write(release: Path, part: str, facts: Facts) -> None:
    lines = (f"{name} = {value}" if value else name for name, value in facts.items())
    (release / f"{part}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))


def broken(promised: Facts, today: Facts) -> list[str]:
    found = []
    for name, value in promised.items():
        if name not in today:
            found.append(f"{name} is gone")
        elif today[name] != value and ANY not in (value, today[name]):
            found.append(f"{name} was {value}, and is {today[name]}")
    return found
