"""Which of the three routes an issue takes."""

from typing import Literal


def route(
    reproduction: str | None, scope: str | None, *, named: bool = True, worth_a_comment: bool = False
) -> Literal["fix_pr", "comment_only", "triage_only"]:
    """Choose the route. `named` says that both a way to reproduce the issue and a way to validate the fix are known."""
    if reproduction in ("confirmed", "planned") and scope == "bounded" and named:
        return "fix_pr"
    return "comment_only" if worth_a_comment else "triage_only"
