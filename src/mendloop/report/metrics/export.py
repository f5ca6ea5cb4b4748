"""The figures as Markdown, CSV and Prometheus text."""

import csv as _csv
import io
import re
from datetime import datetime
from itertools import groupby

import msgspec

from mendloop.report.metrics.model import Impact, Row, Totals, Unit

_SPANS = ((86_400, "d"), (3600, "h"), (60, "min"))


def shown(value: float | None, unit: Unit) -> str:
    """Format a figure for people to read."""
    if value is None:
        return ""
    if value < 0:
        return f"-{shown(-value, unit)}"
    if unit == "seconds":
        return next((f"{value / size:.1f} {name}" for size, name in _SPANS if value >= size), f"{value:.0f} s")
    return {"ratio": "{:.1%}", "usd": "${:,.2f}", "number": "{:.2f}", "count": "{:,.0f}"}[unit].format(value)


def markdown(impact: Impact) -> str:
    """Format the figures as Markdown. Its columns line up, so that it reads well in a terminal too."""
    bounds = [f"{word} {at:%Y-%m-%d %H:%M} UTC" for word, at in (("from", impact.since), ("to", impact.until)) if at]
    parts = [" ".join(["# Impact", *([f"of {_code(impact.goal)}"] if impact.goal else []), *bounds])]
    for group, found in groupby(impact.rows, key=lambda row: row.metric_group):
        rows = list(found)
        parts.append(f"## {group}")
        if known := [_cells(row) for row in rows if row.status == "available"]:
            parts.append(_table([["Metric", "Baseline", "Current", "Delta", "Of"], *known]))
        for reason in dict.fromkeys(row.missing_reason for row in rows if row.missing_reason):
            names = "; ".join(row.metric for row in rows if row.missing_reason == reason)
            parts.append(f"Not available: {names}. {reason}")
    if len(impact.repositories) > 1:
        head = ["Repository", "Selected", "Opened", "Merged", "Closed", "Interventions", "Cost"]
        parts += ["## By repository", _table([head, *(_totals(*entry) for entry in impact.repositories.items())])]
    return "\n\n".join(parts)


def csv(impact: Impact) -> str:
    out = io.StringIO()
    writer = _csv.writer(out, lineterminator="\n")
    writer.writerow(Row.__struct_fields__)
    writer.writerows(map(_cell, msgspec.structs.astuple(row)) for row in impact.rows)
    return out.getvalue()


def prometheus(impact: Impact) -> str:
    """Format the figures as Prometheus gauges. What is not known has no sample."""
    lines = []
    for row in impact.rows:
        if row.current is not None:
            name = f"mendloop_{row.metric_id}" + (f"_{row.unit}" if row.unit in ("seconds", "usd") else "")
            lines += [f"# HELP {name} {row.metric}", f"# TYPE {name} gauge", f"{name} {row.current}"]
    for field in Totals.__struct_fields__:
        name = f"mendloop_by_repository_{field}"
        lines += [f"# HELP {name} {field.replace('_', ' ').capitalize()}, by repository", f"# TYPE {name} gauge"]
        for repo, totals in impact.repositories.items():
            if (value := getattr(totals, field)) is not None:
                label = repo.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
                lines.append(f'{name}{{repository="{label}"}} {value}')
    return "\n".join(lines) + "\n"


def _cell(value: object) -> object:
    """Format a CSV cell. Text that begins like a formula is quoted, or a spreadsheet would run it."""
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value) else value


def _cells(row: Row) -> list[str]:
    part = "" if row.numerator is None else f"{shown(row.numerator, 'usd' if row.unit == 'usd' else 'count')} / "
    sample = "" if row.denominator is None else f"{part}{row.denominator:,.0f}"
    return [row.metric, *(shown(value, row.unit) for value in (row.baseline, row.current, row.delta)), sample]


def _totals(repo: str, totals: Totals) -> list[str]:
    *counts, cost = msgspec.structs.astuple(totals)
    return [_code(repo), *(shown(count, "count") or "n/a" for count in counts), shown(cost, "usd") or "n/a"]


def _code(name: str) -> str:
    return "`" + re.sub(r"[`|]", "?", name) + "`"


def _table(lines: list[list[str]]) -> str:
    first, *widths = (max(4, *map(len, column)) for column in zip(*lines, strict=True))
    lines = [lines[0], ["-" * first, *(":".rjust(width, "-") for width in widths)], *lines[1:]]
    return "\n".join(f"| {' | '.join([name.ljust(first), *map(str.rjust, cells, widths)])} |" for name, *cells in lines)
