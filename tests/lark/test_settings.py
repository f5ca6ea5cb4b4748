import subprocess
import sys

import pytest

from mendloop.kernel import secrets
from mendloop.kernel.errors import UsageError
from mendloop.lark import api
from tests.support import journey

pytestmark = pytest.mark.lark


def configure(home, name="calc", domain="feishu", secret='secret_variable = "CALC_KEY"'):
    journey.configure(home, f'[lark.bots.{name}]\napp_id = "cli_1"\ndomain = "{domain}"\n{secret}')


@pytest.mark.parametrize(
    ("domain", "address", "chinese"),
    [("feishu", "https://open.feishu.cn", True), ("Lark ", "https://open.larksuite.com", False)],
)
def test_each_domain_has_its_address_and_language(home, monkeypatch, domain, address, chinese):
    configure(home, domain=domain)
    monkeypatch.setenv("CALC_KEY", "from-a-variable\n")
    bot = api.connect(home, "calc").bot
    assert (bot.address, bot.chinese, "from-a-variable" in secrets.known()) == (address, chinese, True)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"name": "default"}, "for its project"),
        ({"domain": "http://example.com"}, "https address"),
        ({"secret": ""}, "either"),
        ({"secret": 'app_secret = "written-out"'}, "unknown field"),
        ({}, "gives no secret"),
        ({"secret": 'secret_file = "missing"'}, "Cannot read"),
    ],
)
def test_a_wrong_bot_gets_one_sentence(home, change, said):
    configure(home, **change)
    with pytest.raises(UsageError, match=said):
        api.connect(home, "calc")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_secret_file_must_be_private_and_may_come_from_any_editor(home, encoding):
    configure(home, secret='secret_file = "key"')
    (home.root / "key").write_bytes("from-a-file \r\n".encode(encoding))
    (home.root / "key").chmod(0o644)
    with pytest.raises(UsageError, match="chmod 600"):
        api.connect(home, "calc")
    (home.root / "key").chmod(0o600)
    assert api.connect(home, "calc").secret == "from-a-file"


def test_a_user_without_lark_imports_nothing_of_it():
    code = """import sys
from mendloop.cli.main import run
for line in ("--help", "run --once", "status", "goal list", "refresh-state --goal-id g"):
    assert run(line.split()) == 0
sys.exit(str([name for name in sys.modules if name.startswith(("mendloop.lark", "lark_oapi"))]))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.endswith("[]\n")
