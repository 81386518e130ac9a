"""Words and numbers that the terminal and the page share."""

from graph_transforms.batch.results import BatchReport, Result


def size(count: float) -> str:
    for unit in "B", "kB", "MB":
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.2f} GB"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


def verdict(result: Result) -> str:
    if result.status == "failed":
        return ""
    return result.verification.status.replace("_", " ") if result.verification else "off"


def cautions(result: Result) -> list[str]:
    """What its owner should know about a model that was exported."""
    reasons = [f"not verified: {result.verification.reason}"] if result.verification and result.not_verified else []
    return reasons + [f"warning: {warning}" for warning in result.warnings]


def totals(report: BatchReport) -> str:
    text = f"{report.count('ok'):,} exported, {report.count('skipped'):,} up to date, {report.count('failed'):,} failed"
    if unverified := sum(model.not_verified for model in report.models):
        text += f"; {unverified:,} not verified"
    return text
