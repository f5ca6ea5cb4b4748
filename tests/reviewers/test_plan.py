import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.reviewers import familiarity, history, maintainer_files, ranking
from mendloop.reviewers.declared import Claim
from mendloop.reviewers.history import Commit
from mendloop.reviewers.people import People
from tests.support.cli import call
from tests.support.repos import commit, git

NOW = 1_600_000_000


def who(login):
    return login if "<" in login else f"{login} <1+{login}@users.noreply.github.com>"


class Project:
    def __init__(self, folder):
        self.folder, self.count = folder, 0
        folder.mkdir()
        git(folder, "init", "-q", "-b", "main")

    def add(self, author, files, reviewers=(), days_ago=0, message=""):
        self.count += 1
        name, _, address = who(author).rstrip(">").partition(" <")
        date = f"{NOW - days_ago * 86400 + self.count} +0000"
        env = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": address, "GIT_COMMITTER_DATE": date}
        message += "".join(f"Reviewed-by: {who(person)}\n" for person in reviewers)
        files = {files: str(self.count)} if isinstance(files, str) else files
        return commit(self.folder, files, f"Change\n\n{message}", env)

    def propose(self, files="src/a.py", author="author", **more):
        git(self.folder, "checkout", "-q", "-b", "fix")
        self.add(author, files, **more)

    def run(self, *options):
        return call("issue-fix", "reviewer-plan", "--repo-path", self.folder, "--format", "json", *options)

    def plan(self, *options):
        ran = self.run(*options)
        assert ran.status == 0, ran.err
        assert "@users" not in ran.out and "@example" not in ran.out and str(self.folder) not in ran.out
        return ran.json

    def order(self, *options):
        return [each["handle"] or each["name"] for each in self.plan(*options)["candidates"]]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def sources(*routes, **fields):
    source = {"source_id": "map", "reference": "https://example.org/map", "trust": "verified", "freshness": "current"}
    routes = [{"route_id": f"r{n}", "match_kind": "path_prefix"} | route for n, route in enumerate(routes)]
    return source | {"observed_at": "2020-09-01T00:00:00Z", "routes": routes} | fields


def given_maps(*maps):
    return "--reviewer-sources-json", json.dumps({"sources": maps})


def test_the_order_of_the_sources(project):
    project.add("elsewhere", {"CODEOWNERS": "/src/ @owner @org/team", "docs/a": ""})
    project.add("writer", "src/a.py", ["reviewer"])
    project.propose()
    routes = (
        {"pattern": "src", "primary_reviewers": ["@general"]},
        {"match_kind": "path_glob", "pattern": "src/*.py", "primary_reviewers": ["@contact"]},
        {"match_kind": "repository_fallback", "fallback_reviewers": ["@fallback"]},
    )
    plan = project.plan(*given_maps(sources(*routes)), "--repo", "o/r", "--offline", "--execute")
    owner, contact, *_ = candidates = plan["candidates"]
    assert " ".join(c["handle"] for c in candidates) == "owner contact reviewer writer general fallback elsewhere"
    assert owner["source_refs"] == [f"https://github.com/o/r/blob/{plan['base']}/CODEOWNERS#L1"]
    assert (owner["confidence"], owner["path_coverage"]) == ("high", 1)
    assert (contact["source_refs"], contact["routes"]) == (["https://example.org/map"], ["r1"])
    assert [team["handle"] for team in plan["teams"]] == ["org/team"]


def test_history_chooses_among_owners_and_trust_among_maps(project):
    project.add("writer", {".github/CODEOWNERS": "* @a @b", "src/a.py": ""}, ["b"])
    project.propose()
    weak = sources({"pattern": "src/a.py", "primary_reviewers": ["writer"]}, trust="advisory", freshness="stale")
    strong = sources({"pattern": "src/", "primary_reviewers": ["trusted"]})
    assert project.order(*given_maps(weak, strong)) == ["b", "a", "trusted", "writer"]


def test_files_come_before_folders_and_before_being_busy(project):
    project.add("writer", "src/a.py", ["file"], days_ago=9)
    project.add("writer", "src/b.py", ["folder"], days_ago=8)
    for _ in range(4):
        project.add("other", "docs/a", ["busy"], days_ago=5)
    project.propose()
    assert [name for name in project.order() if name not in ("writer", "other")] == ["file", "folder", "busy"]


def test_the_author_s_usual_reviewer_is_preferred(project):
    project.add("author", "lib/a", ["usual"])
    project.add("other", "lib/b", ["unusual"])
    project.propose()
    assert project.order()[:2] == ["usual", "unusual"]


def test_history_follows_renames_before_and_in_the_change(project):
    text = "".join(f"line {n}\n" for n in range(30))
    project.add("expert", {"old/a.py": text})
    project.add("x[bot]", {"old/a.py": None, "src/a.py": text + "more\n"})
    project.add("other", "docs/a")
    project.propose({"src/a.py": None, "new/a.py": text + "more\n"})
    plan = project.plan()
    assert (plan["candidates"][0]["handle"], plan["candidates"][0]["paths"]) == ("expert", ["new/a.py"])
    assert plan["sole_experts"] == [{"module": "src", "person": "@expert"}]


def test_nothing_after_the_base_counts(project):
    project.add("writer", "src/a.py")
    mailmap = f"{who('planted')} {who('writer')}"
    project.propose({"src/a.py": "", "CODEOWNERS": "* @planted", ".mailmap": mailmap}, reviewers=["planted"])
    assert project.order() == ["writer"]


def test_who_is_left_out(project, home):
    home.settings.write_text('[reviewers]\nexclude = ["@Resting"]', encoding="utf-8")
    project.add("departed", "src/a.py", days_ago=900)
    reviewers = ["dependabot[bot]", "ci-bot", "resting", "flagged", "Git  Name <n@example.org>", "talbot", "retired"]
    project.add("author", {"src/a.py": "", "MAINTAINERS.md": "## Emeritus\n- @retired"}, reviewers)
    project.propose()
    assert project.order("--exclude-reviewer", "@flagged", "--exclude-author-name", "git name") == ["talbot"]


def test_people_are_resolved_and_never_shown_by_address(project):
    project.add("Old Name <old@example.org>", {".mailmap": f"{who('mapped')} <old@example.org>", "src/a.py": ""})
    trailer = "Reviewers: First Person <a@example.org>, Second\n Person <b@example.org>,\n@third, c@example.org\n"
    project.add("First Person <other@example.org>", "src/a.py", message=trailer)
    project.propose()
    assert set(project.order()) == {"mapped", "First Person", "Second Person", "third", "(no name)"}
    assert {"first", "First Person"} & {*project.order("--identity-map-json", '{"first  PERSON": "@first"}')} == {
        "first"
    }


def test_a_shallow_clone_says_what_it_lacks(project, tmp_path):
    project.add("early", "src/a.py")
    project.add("boundary", "docs/a")
    project.propose()
    for depth in ("1", "2"):
        git(tmp_path, "clone", "-q", "--depth", depth, (tmp_path / "project").as_uri(), depth)
    project.folder = tmp_path / "2"
    plan = project.plan("--base-ref", "HEAD~1")
    assert plan["candidates"] == [] and "shallow" in plan["notes"][0]
    git(project.folder, "fetch", "-q", "--unshallow")
    assert project.order("--base-ref", "HEAD~1")[0] == "early"
    project.folder = tmp_path / "1"
    assert "--unshallow" in project.run("--base-ref", "HEAD~1").err


def test_old_files_are_looked_up_past_the_depth_and_the_cache_changes_nothing(project, home, monkeypatch):
    monkeypatch.setattr(history, "DEPTH", 2)
    project.add("expert", "src/a.py")
    for _ in range(3):
        project.add("other", "docs/a")
    project.propose()
    cold = project.plan()
    assert cold["candidates"][0]["handle"] == "expert"
    assert project.plan() == cold
    next(home.path("cache").iterdir()).write_bytes(b"damaged")
    assert project.plan() == cold


def test_many_files_with_odd_names(project):
    names = [f"src/{n} é\n:(x)*.py" for n in range(300)] + ["src/\udcff"]
    project.add("writer", dict.fromkeys(names, "old"))
    project.propose(dict.fromkeys(names, "new"))
    assert project.plan()["candidates"][0]["path_coverage"] == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_codeowners_as_windows_saves_it(project, encoding):
    project.add("writer", {"CODEOWNERS": "/src/ @owner \r\n".encode(encoding)})
    project.propose()
    assert project.order()[0] == "owner"


def test_maintainer_files_are_found(project):
    project.add("writer", {"src/OWNERS": "approvers:\n  - near\n", "lib/OWNERS": "@far", "MAINTAINERS": "@anyone"})
    project.propose()
    assert project.order() == ["near", "writer", "anyone"]


@pytest.mark.parametrize(
    ("text", "routes", "former"),
    [
        ("CORE\nM:\tA B <a@b.org>\nL:\tlist@b.org\nF:\tsrc/\n", [("/src/", ("A B <a@b.org>",))], set()),
        ("| `src` | @a |\n| and/or | @b |", [("/src", ("@a",)), ("", ("@b",))], set()),
        ("* [A](https://github.com/a)\n\nFormer\n---\n* @b", [("", ("@a",))], {"@b"}),
        ("reviewers:\n# note\n- a\nlabels:\n- bug\nemeritus_approvers:\n- b", [("", ("@a",))], {"@b"}),
    ],
)
def test_shapes_of_maintainer_files(text, routes, former):
    found, gone = maintainer_files.parse("MAINTAINERS", text, {"src"})
    assert ([(route.pattern, route.primary_reviewers) for route in found], gone) == (routes, former)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--base-ref", "nowhere"), "no commit `nowhere`"),
        (("--identity-map-json", '{"A": "a@example.org"}'), "gives a handle"),
        (given_maps(sources({"pattern": "src"})), "needs reviewers"),
        (given_maps(sources({"primary_reviewers": ["a"]})), "needs a `pattern`"),
        (given_maps(sources(observed_at="2020-01-01T00:00:00")), "timezone"),
        *[
            (given_maps(sources(reference=reference)), "public https")
            for reference in ("/etc/map", "../map", "https://10.0.0.1/a", "https://a.internal/", "https://u:p@a.org/")
        ],
    ],
)
def test_bad_input_names_its_cause(project, options, cause):
    project.add("writer", "a")
    ran = project.run(*options)
    assert ran.status == 2 and cause in ran.err


def order(commits, claims=(), load=None):
    people = People((), {}, {})
    evidence = ranking.ReviewerEvidence(
        paths={"a/x": "a/x"},
        claims={people.find(who): [Claim(who, "a/x", "codeowners", 1, "CODEOWNERS")] for who in claims},
        history=familiarity.assess(commits, people, {"a/x"}, {people.find("@author")}, NOW),
        load=load,
        departed_days=548,
        link=lambda _, name: name,
    )
    return [person.label for person, _, _ in ranking.order(evidence, {people.find("@author")})]


def test_load_breaks_only_near_ties():
    both = Commit("1", NOW, ("@author",), ("@a", "@b"), ("a/x",))
    only_a = Commit("2", NOW, ("@author",), ("@a",), ("a/x",))
    assert order([both], load={"a": 1}) == ["@b", "@a"]
    assert order([only_a, both], load={"a": 50}) == ["@a", "@b"]


PEOPLE = st.lists(st.sampled_from(["@a", "@b", "@c", "@author", "@ci[bot]"]), max_size=3, unique=True).map(tuple)
PATHS = st.lists(st.sampled_from(["a/x", "a/y", "b/x", "z"]), max_size=3).map(tuple)


@given(st.lists(st.builds(Commit, st.just("1"), st.integers(0, 2 * NOW), PEOPLE, PEOPLE, PATHS), max_size=8), PEOPLE)
def test_no_history_outranks_an_owner_or_brings_in_the_author_or_a_bot(commits, declared):
    ranked, owners = order(commits, declared), set(declared) - {"@author", "@ci[bot]"}
    assert set(ranked[: len(owners)]) == owners
    assert not {"@author", "@ci[bot]"} & set(ranked)


def test_the_benchmark_runs(project, pytestconfig):
    for _ in range(3):
        project.add("writer", "a", ["reviewer"])
    script = pytestconfig.rootpath / "benchmarks/reviewers.py"
    printed = subprocess.check_output(["python", script, project.folder, "--every", "1"], text=True)
    assert printed.splitlines()[1].split() == ["mendloop", "100.0", "100.0", "1.00"]
