"""Words and numbers that the terminal and the pages share."""

from graph_transforms.report import Verification


def printable(text: str) -> str:
    """A name cannot move the cursor or fake a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def size(count: float) -> str:
    for unit in "B", "kB", "MB":
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.2f} GB"


def duration(seconds: float) -> str:
    if seconds < 0.00995:
        return f"{seconds * 1000:.1f} ms"
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


def verdict(verification: Verification | None) -> str:
    return verification.status.replace("_", " ") if verification else "off"


def cautions(verification: Verification | None, warnings: list[str]) -> list[str]:
    """What its owner should know about a model that was written."""
    unchecked = [f"not verified: {verification.reason}"] if verification and verification.status != "passed" else []
    return unchecked + [f"warning: {warning}" for warning in warnings]
