"""Who has write access. GitHub answers that plainly only to those who have it themselves."""

from collections.abc import Mapping

from msgspec import Struct

from mendloop.forges import model
from mendloop.forges.github.api import GitHubApi, Shape, on_repository, paged
from mendloop.forges.rest import same, segment
from mendloop.kernel.errors import ForbiddenError

_ASSIGNABLE = on_repository(paged("assignableUsers", "login", "query: $login"), "$login: String!, $after: String")
_A_REVIEW = """query($search: String!, $login: String!) { search(query: $search, type: ISSUE, first: 1) {
    nodes { ... on PullRequest { reviews(author: $login, first: 1) { nodes { id } } } } } }"""
_CAN_PUSH = "query($id: ID!) { node(id: $id) { ... on PullRequestReview { authorCanPushToRepository } } }"


class _Permission(Struct):
    permission: str


class _Login(Shape):
    login: str


class _Id(Shape):
    id: str


class _Ids(Shape):
    nodes: list[_Id]


class _Reviewed(Shape):
    reviews: _Ids


class Access:
    def __init__(self, api: GitHubApi) -> None:
        self._api = api
        self._review_by: dict[str, str] = {}

    def note(self, reviews: Mapping[str, model.Review]) -> None:
        """Remember one review by each person, since GitHub's search takes a while to find a new one."""
        self._review_by |= {review.comment.author.casefold(): node for node, review in reviews.items()}

    def can_write(self, login: str) -> bool:
        try:
            path = f"/repos/{self._api.repo.slug}/collaborators/{segment(login)}/permission"
            found = self._api.find(path, _Permission)
        except ForbiddenError:
            return self._seen_from_outside(login)
        return found is not None and found.permission in ("admin", "write")

    def _seen_from_outside(self, login: str) -> bool:
        """Infer write access without having it ourselves.

        Every collaborator on a person's repository can write. In an organisation, only a review shows who can.
        """
        people = self._api.walk(_ASSIGNABLE, _Login, "repository.assignableUsers", login=login)
        if not any(same(person.login, login) for person in people):
            return False
        if not self._api.ask(on_repository("isInOrganization"), bool, "repository.isInOrganization"):
            return True
        node = self._review_by.get(login.casefold()) or self._find_review(login)
        return node is not None and self._api.ask(_CAN_PUSH, bool, "node.authorCanPushToRepository", id=node)

    def _find_review(self, login: str) -> str | None:
        slug = self._api.ask(on_repository("nameWithOwner"), str, "repository.nameWithOwner")
        search = f"repo:{slug} is:pr reviewed-by:{login}"
        pulls = self._api.ask(_A_REVIEW, list[_Reviewed], "search.nodes", search=search, login=login)
        return next((review.id for pull in pulls for review in pull.reviews.nodes), None)
