"""What people wrote and did on an issue or a pull request. Only GraphQL tells who edited or minimised a text."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

from msgspec import field

from mendloop.forges import model
from mendloop.forges.github.api import GitHubApi, Page, Shape, on_repository, paged

_ACTOR = "{ __typename login }"
_TEXT = f"id fullDatabaseId author {_ACTOR} body url createdAt lastEditedAt isMinimized"
_INLINE = f"{_TEXT} state"
_NUMBERED = "$number: Int!, $after: String"


def _on_either(selection: str, variables: str = _NUMBERED) -> str:
    either = f"... on Issue {{ {selection} }} ... on PullRequest {{ {selection} }}"
    return on_repository(f"it: issueOrPullRequest(number: $number) {{ {either} }}", variables)


def on_pull(selection: str) -> str:
    return on_repository(f"it: pullRequest(number: $number) {{ {selection} }}", _NUMBERED)


_COMMENTS = _on_either(paged("comments", _TEXT))
_REVIEWS = on_pull(paged("reviews", f"{_TEXT} state submittedAt commit {{ oid }}"))
_THREADS = on_pull(
    paged("reviewThreads", f"id path line originalLine isResolved {paged('comments', _INLINE, after='')}")
)
_REST_OF_THREAD = f"""query($id: ID!, $after: String) {{
    node(id: $id) {{ ... on PullRequestReviewThread {{ {paged("comments", _INLINE)} }} }} }}"""
_HISTORIES = f"""query($ids: [ID!]!) {{
    nodes(ids: $ids) {{ ... on Comment {{ id {paged("userContentEdits", f"editor {_ACTOR}", after="")} }} }} }}"""
_LABELLING = f"__typename actor {_ACTOR} createdAt label {{ name }}"
_LABEL_EVENTS = _on_either(
    paged(
        "timelineItems",
        f"... on LabeledEvent {{ {_LABELLING} }} ... on UnlabeledEvent {{ {_LABELLING} }}",
        "itemTypes: [LABELED_EVENT, UNLABELED_EVENT]",
    )
)
_LAST_EDITS = _on_either(
    """lastEditedAt
    timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) { nodes { ... on RenamedTitleEvent { createdAt } } }""",
    "$number: Int!",
)
_VERDICTS: dict[str, Literal["approved", "changes_requested", "commented"]] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes_requested",
    "COMMENTED": "commented",
    "DISMISSED": "commented",
}


class Actor(Shape):
    login: str
    kind: str = field(name="__typename")


class Oid(Shape):
    oid: str


class _Text(Shape):
    id: str
    full_database_id: str
    author: Actor | None
    body: str
    url: str
    created_at: datetime
    last_edited_at: datetime | None
    is_minimized: bool
    state: str = ""
    submitted_at: datetime | None = None
    commit: Oid | None = None


class _Thread(Shape):
    id: str
    path: str
    line: int | None
    original_line: int | None
    is_resolved: bool
    comments: Page[_Text]


class _Edit(Shape):
    editor: Actor | None


class _History(Shape):
    id: str
    user_content_edits: Page[_Edit] | None


class _Event(Shape):
    created_at: datetime


class _Name(Shape):
    name: str


class _LabelEvent(_Event):
    actor: Actor | None
    label: _Name
    kind: str = field(name="__typename")


class _Renames(Shape):
    nodes: list[_Event]


class _LastEdits(Shape):
    last_edited_at: datetime | None
    timeline_items: _Renames


def login(actor: Actor | None) -> str:
    """Return a login as REST spells it. GraphQL drops a bot's suffix, so the bot would pass for a person."""
    if actor is None:
        return "ghost"
    return f"{actor.login.removesuffix('[bot]')}[bot]" if actor.kind == "Bot" else actor.login


def comments(api: GitHubApi, number: int) -> list[model.Comment]:
    return list(_models(api, list(api.walk(_COMMENTS, _Text, "repository.it.comments", number=number))))


def reviews(api: GitHubApi, number: int, dismissed: bool) -> dict[str, model.Review]:
    """Return a pull request's submitted reviews by node id, oldest first."""
    wanted = _VERDICTS.keys() - (set() if dismissed else {"DISMISSED"})
    texts = [text for text in api.walk(_REVIEWS, _Text, "repository.it.reviews", number=number) if text.state in wanted]
    for text in texts:
        text.created_at = text.submitted_at or text.created_at
    texts.sort(key=lambda text: text.created_at)
    return {
        text.id: model.Review(
            comment=comment, state=_VERDICTS[text.state], commit=text.commit.oid if text.commit else ""
        )
        for text, comment in zip(texts, _models(api, texts), strict=True)
    }


def threads(api: GitHubApi, number: int) -> list[model.Thread]:
    found = list(api.walk(_THREADS, _Thread, "repository.it.reviewThreads", number=number))
    for thread in found:
        page = thread.comments
        if page.page_info.has_next_page:
            page.nodes += api.walk(_REST_OF_THREAD, _Text, "node.comments", page.page_info.end_cursor, id=thread.id)
        page.nodes = [text for text in page.nodes if text.state != "PENDING"]
    models = _models(api, [text for thread in found for text in thread.comments.nodes])
    return [
        model.Thread(
            id=thread.id,
            path=thread.path,
            line=thread.line or thread.original_line,
            resolved=thread.is_resolved,
            comments=tuple(next(models) for _ in thread.comments.nodes),
        )
        for thread in found
        if thread.comments.nodes
    ]


def label_events(api: GitHubApi, number: int) -> list[model.LabelEvent]:
    return [
        model.LabelEvent(
            label=event.label.name,
            actor=login(event.actor),
            added=event.kind == "LabeledEvent",
            at=event.created_at.timestamp(),
            bot=login(event.actor).endswith("[bot]"),
        )
        for event in api.walk(_LABEL_EVENTS, _LabelEvent, "repository.it.timelineItems", number=number)
    ]


def edited_since(api: GitHubApi, number: int, moment: float) -> bool:
    last = api.ask(_LAST_EDITS, _LastEdits, "repository.it", number=number)
    edits = [last.last_edited_at, *(rename.created_at for rename in last.timeline_items.nodes)]
    # Times are whole seconds, so an edit within the moment's own second may have come after it.
    return any(edit.timestamp() >= int(moment) for edit in edits if edit)


def _models(api: GitHubApi, texts: Sequence[_Text]) -> Iterator[model.Comment]:
    editors = _editors(api, [text.id for text in texts if text.last_edited_at])
    for text in texts:
        author = login(text.author)
        others = tuple(sorted(editors[text.id] - {author})) if text.id in editors and text.author else None
        yield model.Comment(
            id=text.full_database_id,
            author=author,
            body=text.body,
            url=text.url,
            created_at=text.created_at.timestamp(),
            updated_at=(text.last_edited_at or text.created_at).timestamp(),
            authentic=text.last_edited_at is None or others == (),
            editors=others,
            minimised=text.is_minimized,
            bot=author.endswith("[bot]"),
        )


def _editors(api: GitHubApi, ids: list[str]) -> dict[str, set[str]]:
    """Return everyone who edited each text, not only the last. A history of over one page is left out, as unknown."""
    return {
        history.id: {login(edit.editor) for edit in edits.nodes}
        for start in range(0, len(ids), 100)
        for history in api.ask(_HISTORIES, list[_History], "nodes", ids=ids[start : start + 100])
        if (edits := history.user_content_edits) and not edits.page_info.has_next_page
    }
