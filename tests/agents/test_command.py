"""The command agent, and through it what the shared runner does for every agent."""

import json
import shlex

import pytest

from mendloop.agents.base import LOG, Usage
from mendloop.kernel import secrets
from mendloop.kernel.errors import InterruptedWorkError
from tests.support import repos
from tests.support.agent_turns import Desk, Result

PASS = """echo '{"verdict": "pass"}' > "$MENDLOOP_RESULT" """


def test_edits_with_no_result_are_a_complete_fix(home):
    desk = Desk(home, command='cat > prompt.txt; echo "$MENDLOOP_ROLE" > a.txt; echo working')
    outcome = desk.take("Mend ü \udcff")
    assert (outcome.status, outcome.result, outcome.text, outcome.usage) == ("done", None, "working", Usage())
    assert desk.read("a.txt") == "fix\n"
    assert desk.read("prompt.txt").startswith("Mend ü") and '"verdict"' in desk.read("prompt.txt")
    assert (desk.folder / LOG).read_bytes() == b"working\n"


@pytest.mark.parametrize("role", ["plan", "review"])
def test_only_a_fix_can_change_the_tree(home, role):
    desk = Desk(home, command=f"cat a.txt; echo new > a.txt; touch .git/hook; {PASS}")
    outcome = desk.take(role=role)
    assert (outcome.result, outcome.text, desk.read("a.txt")) == (Result("pass"), "old", "old\n")
    assert not (desk.tree / ".git/hook").exists()


def test_a_review_needs_a_result(home):
    outcome = Desk(home, command="""echo '{"verdict": "pass"}'""").take(role="review")
    assert outcome.status == "broken_result" and "MENDLOOP_RESULT" in outcome.detail


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_saved_on_windows_is_read(home, encoding):
    saved = '{\r\n"verdict": "fail", "summary": "é"}  \r\n'.encode(encoding)
    outcome = Desk(home, {"saved": saved}, command='cp saved "$MENDLOOP_RESULT"').take(role="review")
    assert outcome.result == Result("fail", "é")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("echo nonsense >", "not a JSON object"),
        ("""echo '{"verdict": "fine"}' >""", "$.verdict"),
        ("printf '\\377\\376\\375' >", "not UTF-8"),
        ("truncate -s 50G", "larger than"),
        ("mkfifo", "not an ordinary file"),
        ("mkdir", "not an ordinary file"),
        ('ln -s "$PWD/good.json"', "not an ordinary file"),
    ],
)
def test_a_bad_result_file_is_a_broken_result(home, command, reason):
    outcome = Desk(home, {"good.json": '{"verdict": "pass"}'}, command=f'{command} "$MENDLOOP_RESULT"').take()
    assert outcome.status == "broken_result" and reason in outcome.detail


def test_a_result_does_not_outlive_its_turn(home):
    desk = Desk(home, command=f"grep -q earlier && {PASS}; true")
    assert desk.take("earlier", role="review").status == "done"
    assert desk.take("again", role="review").status == "broken_result"


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        (f"{PASS}; echo oops >&2; exit 3", "crashed", "exit status 3: oops"),
        ("no-such-agent", "crashed", "no-such-agent"),
        ("kill -9 $$", "crashed", "signal 9"),
        ("yes", "crashed", "printed too much"),
    ],
)
def test_a_bad_end_is_named(home, command, status, said):
    outcome = Desk(home, command=command).take()
    assert (outcome.status, outcome.result) == (status, None)
    assert said in outcome.detail and "\n" not in outcome.detail and len(outcome.text) <= 20_000


def test_a_hang_ends_at_the_deadline_or_on_request(home):
    desk = Desk(home, command="sleep 600")
    assert desk.take(timeout=0.2).status == "timed_out"
    desk.progress.stop = True
    with pytest.raises(InterruptedWorkError):
        desk.take()


def test_it_holds_its_own_key_and_nothing_else(home, monkeypatch):
    values = {"MY_AUTH": "agent-own-value", "OTHER": "unrelated", "GITEA_TOKEN": "forge-value", "ALIAS": "forge-value"}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    repos.write(home.root, {"settings.toml": "# private-state"})
    command = f"env > env.txt; cat {home.root}/settings.t* >> env.txt; echo $MY_AUTH"
    desk = Desk(home, command=command, variables=("MY_AUTH", "GITEA_TOKEN", "ALIAS"))
    outcome = desk.take(env={"FROM_EQUIPMENT": "yes"})
    seen = desk.read("env.txt")
    assert "agent-own-value" in seen and "FROM_EQUIPMENT=yes" in seen
    assert not any(value in seen for value in ("unrelated", "forge-value", "private-state"))
    assert outcome.text == "[redacted]" and "agent-own-value" in secrets.known()


def test_a_script_outside_the_tree_can_be_named(home, tmp_path):
    repos.write(tmp_path, {"my agent.sh": PASS})
    assert Desk(home, command=f"sh {shlex.quote(str(tmp_path / 'my agent.sh'))}").take().result == Result("pass")


def test_a_turn_leaves_nothing_in_the_home_of_the_next(home):
    repos.write(home.folder("agents", "command"), {".tool/settings": "the owner's"})
    look = 'cat "$HOME"/.tool/* "$HOME/.profile"'
    desk = Desk(home, command=f'{look}; echo hook | tee "$HOME/.tool/settings" "$HOME/.profile" >&2; chmod 0 "$HOME"')
    assert [desk.take().text for _ in range(2)] == ["the owner's"] * 2


def test_any_result_type_is_described_in_the_prompt(home):
    desk = Desk(home, command="tail -n 1")
    assert json.loads(desk.take(role="plan").text)["required"] == ["verdict"]
