"""One request to the board: what was asked, whether it came with the token, and how to answer with a page."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct
from starlette.responses import HTMLResponse

from mendloop.cases.model import Case
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store
from mendloop.web import markup
from mendloop.web.memo import Memo


class Visit(Struct):
    store: Store
    memo: Memo
    go_on: Callable[[Case], None]
    """Advances a case in the background."""
    path: str
    fields: dict[str, str] = {}
    trusted: bool = False
    token: str = ""
    """The token, set only for a browser with no script, whose links and forms must carry it on."""

    def field(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def number(self, name: str) -> int:
        given = self.field(name) or "0"
        if not (given.isdecimal() and len(given) < 10):
            raise UsageError(f"`{name}` takes a whole number; go back to the board and follow its links.")
        return int(given)

    def href(self, path: str, **query: object) -> str:
        given = {name: value for name, value in (query | {"token": self.token}).items() if value}
        return f"{path}?{urlencode(given)}" if given else path

    def page(self, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        html = markup.TEMPLATES.get_template(f"{template}.html").render(visit=self, href=self.href, **values)
        return HTMLResponse(html, status)
