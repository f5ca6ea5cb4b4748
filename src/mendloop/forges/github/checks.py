"""Check runs and statuses, their logs, and which of them a branch requires."""

from contextlib import suppress

from msgspec import Struct

from mendloop.forges import model
from mendloop.forges.github.api import GitHubApi, Page, Shape, on_repository, paged
from mendloop.forges.rest import segment
from mendloop.kernel.errors import ForbiddenError, NotFoundError

_JOB = "job-"
_CONTEXT = """... on StatusContext { id name: context state summary: description url: targetUrl }
    ... on CheckRun { id databaseId name conclusion summary: title url: detailsUrl
        checkSuite { app { slug } workflowRun { event workflow { name } } } }"""
_CHECKS = on_repository(
    f"object(expression: $commit) {{ ... on Commit {{ statusCheckRollup {{ {paged('contexts', _CONTEXT)} }} }} }}",
    "$commit: String!, $after: String",
)
_VISIBLE_RULE = on_repository(
    "ref(qualifiedName: $ref) { refUpdateRule { requiredApprovingReviewCount } }", "$ref: String!"
)


class _App(Shape):
    slug: str


class _Suite(Shape):
    app: _App | None
    workflow_run: object


class _Context(Shape):
    id: str
    name: str
    summary: str | None
    url: str | None
    state: str | None = None
    conclusion: str | None = None
    database_id: int | None = None
    check_suite: _Suite | None = None


class _Rollup(Shape):
    contexts: Page[_Context]


class _Commit(Shape):
    status_check_rollup: _Rollup | None


def state(spelt: str | None) -> model.CheckState:
    """Translate the state of a status or a rollup, or a check run's conclusion, which is null while it runs."""
    if spelt in (None, "PENDING", "EXPECTED"):
        return "pending"
    return "passed" if spelt in ("SUCCESS", "NEUTRAL", "SKIPPED") else "failed"


def checks(api: GitHubApi, commit: str) -> list[model.Check]:
    found = api.ask(_CHECKS, _Commit | None, "repository.object", commit=commit)  # type: ignore[arg-type]
    if found is None:
        raise NotFoundError(f"{api.repo.slug} has no commit {commit}; push it first.", 404)
    if found.status_check_rollup is None:
        return []
    page = found.status_check_rollup.contexts
    if page.page_info.has_next_page:
        at = "repository.object.statusCheckRollup.contexts"
        page.nodes += api.walk(_CHECKS, _Context, at, page.page_info.end_cursor, commit=commit)
    # Jobs of one name in two workflows, or in one workflow for two events, are two checks and not two runs of one.
    newest = {
        (run.name, repr(run.check_suite)): run for run in sorted(page.nodes, key=lambda run: run.database_id or 0)
    }
    return [_check(run) for run in newest.values()]


def _check(run: _Context) -> model.Check:
    is_job = run.check_suite is not None and run.check_suite.app == _App("github-actions")
    return model.Check(
        name=run.name,
        state=state(run.state or run.conclusion),
        id=f"{_JOB}{run.database_id}" if is_job else run.id,
        summary=run.summary or (run.conclusion or "").lower().replace("_", " "),
        url=run.url,
    )


def log(api: GitHubApi, check: model.Check) -> str | None:
    job = check.id.removeprefix(_JOB)
    return api.log(f"/repos/{api.repo.slug}/actions/jobs/{job}/logs") if job != check.id else None


class _Required(Struct):
    contexts: list[str] = []
    strict: bool = False


class _Named(Struct):
    context: str


class _Parameters(Struct):
    required_approving_review_count: int = 0
    required_status_checks: list[_Named] = []
    strict_required_status_checks_policy: bool = False


class _Classic(Struct):
    required_status_checks: _Required | None = None
    required_pull_request_reviews: _Parameters | None = None


class _Branch(Struct):
    protected: bool
    protection: _Classic | None = None


class _Rule(Struct):
    type: str
    parameters: _Parameters | None = None


def protection(api: GitHubApi, branch: str) -> model.Protection:
    """Read a branch's protection. Classic protection and every ruleset apply together."""
    rules = [_classic(api, branch)]
    # A plan or a server that has no rulesets refuses the question.
    with suppress(ForbiddenError, NotFoundError):
        listed = api.each(f"/repos/{api.repo.slug}/rules/branches/{segment(branch)}", _Rule)
        rules += [rule.parameters for rule in listed if rule.parameters]
    return model.Protection(
        required_checks=tuple(dict.fromkeys(each.context for rule in rules for each in rule.required_status_checks)),
        required_approvals=max(rule.required_approving_review_count for rule in rules),
        up_to_date=any(rule.strict_required_status_checks_policy for rule in rules),
    )


def _classic(api: GitHubApi, name: str) -> _Parameters:
    """Read classic protection. Only an administrator may read the rule, so others piece together what they see."""
    path = f"/repos/{api.repo.slug}/branches/{segment(name)}"
    branch = api.get(path, _Branch)
    if not branch.protected:
        return _Parameters()
    try:
        classic = api.get(f"{path}/protection", _Classic)
        approvals = (classic.required_pull_request_reviews or _Parameters()).required_approving_review_count
    except (ForbiddenError, NotFoundError):
        classic = branch.protection or _Classic()
        ref = api.ask(
            _VISIBLE_RULE, dict[str, dict[str, int | None] | None], "repository.ref", ref=f"refs/heads/{name}"
        )
        approvals = (ref.get("refUpdateRule") or {}).get("requiredApprovingReviewCount") or 0
    required = classic.required_status_checks or _Required()
    return _Parameters(approvals, [_Named(context) for context in required.contexts], required.strict)
