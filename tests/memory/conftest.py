import json
import os
import uuid

import pytest

from mendloop.git.repo import Repo
from mendloop.kernel import grants
from mendloop.kernel.settings import Settings
from mendloop.memory.cards import Lesson
from mendloop.memory.service import open_memory
from mendloop.memory.sync import sync
from tests.support import openviking, recorded, repos

FILES = {
    "shop/dates.py": "def parse_date(text):\n    day, month, year = text.split('.')\n    return year, month, day\n",
    "shop/money.py": "def round_price(amount):\n    return int(amount * 100) / 100\n",
    "shop/mail queue.go": "package shop\n\nfunc SendMail(recipient string) {}\n",
    "tests/test_dates.py": "def test_parse_date():\n    assert parse_date('1.2.2020')\n",
    "CHANGELOG.md": "# Changes\n",
}
LESSON = Lesson(
    symptom="Totals on an invoice are one cent too low",
    reproduction="Round a price of 0.29",
    root_cause="Truncating a binary float",
    invariant="A price rounds to the nearest cent",
    repair="Round instead of truncating",
    validation="A test of 0.29",
    applies="Wherever an amount becomes cents",
    does_not_apply="Tax tables",
    files=["shop/money.py"],
)


class Shop:
    """A small repository with its memory."""

    goal = "owner/shop"
    lesson = LESSON
    files = FILES

    def __init__(self, folder, store):
        self.folder, self.store = repos.make_repo(folder, FILES), store
        self.identity = f"git:forge.invalid/owner/shop-{uuid.uuid4().hex[:8]}"
        self.settings = {"enabled": True}
        grants.give(store, self.goal, ["memory_write"])

    def use_server(self, url, pid=None):
        self.settings |= {"provider": "openviking", "url": url, "resource_references": list(FILES)}
        self.settings["scope_ref"] = self.scope = f"viking://resources/{self.identity[-13:]}/main"
        self.settings["service_ownership_receipt_path"] = str(self.own(pid=pid or os.getpid()))

    def own(self, **fields):
        receipt = {"provider": "openviking", "service_ref": "index", "generation": "1", "pid": os.getpid()} | fields
        path = self.folder.parent / "service.json"
        path.write_text(json.dumps(receipt), encoding="utf-8")
        return path

    def memory(self, number=1, **settings):
        layers = Settings().with_flags({"memory": self.settings | settings})
        return open_memory(self.store, layers, self.goal, f"{self.goal}#{number}", Repo(self.folder), self.identity)

    def commit(self, files, message="Change"):
        return repos.commit(self.folder, files, message)

    def head(self):
        return repos.git(self.folder, "rev-parse", "HEAD")

    def recall(self, query, number=9, **settings):
        return self.memory(number, **settings).recall("diagnosis", query, "HEAD")

    def learn(self, lesson=LESSON, number=1, settings=None, **fields):
        facts = {"stage": "merged", "commit": "HEAD", "revision": "HEAD", "paths": [], "url": None} | fields
        return self.memory(number, **(settings or {})).learn(lesson, **facts)

    def sync(self, execute=True, **settings):
        return sync(self.memory(**settings).scope, "HEAD", execute)

    def cards_for(self, query):
        return [hit.id for hit in self.recall(query).hits if hit.kind == "card"]

    def events(self, kind):
        return [event.data for event in recorded.of_kind(self.store, kind)]

    def stored(self):
        """All that the store holds, as text."""
        return repr([self.store.rows(f"SELECT * FROM {table}") for table in ("events", "records", "effects")])


@pytest.fixture
def shop(tmp_path, store):
    return Shop(tmp_path / "shop", store)


@pytest.fixture
def scripted(shop):
    """The shop's provider becomes a server that a test can make misbehave."""
    script = openviking.Scripted()
    with openviking.serving(script) as url:
        shop.use_server(url)
        yield script
