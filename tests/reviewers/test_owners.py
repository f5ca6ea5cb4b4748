import pytest

from mendloop.reviewers import owners

# Each kind of pattern that GitHub's manual shows: the file, paths that it gives to @x, and paths that it does not.
GITHUB = [
    ("* @x", ["a", "deep/in/a.py"], []),
    ("* @all\n*.js @x # and not @y", ["a.js", "web/my app.js"], ["a.json"]),
    ("/build/logs/ @x", ["build/logs/a", "build/logs/old/b"], ["src/build/logs/a", "build/logs"]),
    ("docs/* @x", ["docs/a.md", "docs/read me.md"], ["docs/deep/a.md", "src/docs/a.md"]),
    ("apps/ @x", ["apps/a", "src/apps/deep/a"], ["apps", "myapps/a"]),
    ("/docs/ @x", ["docs/a", "docs/deep/a"], ["src/docs/a", "Docs/a"]),
    ("**/logs @x", ["logs/a", "build/logs/a", "a/b/logs/c/d"], ["catalogs/a"]),
    ("/apps/ @x\n/apps/inner", ["apps/a"], ["apps/inner/a"]),
    ("/apps/ @x\n/apps/inner @y", ["apps/a", "apps/innermost/a"], ["apps/inner/a"]),
    ("*.js @x\n* @y", [], ["a.js"]),
    ("/my\\ files/ @x", ["my files/a"], ["my/a"]),
    ("* @x\n!a @y\n[ab].c @y\n\\#a @y\nb nobody", ["a", "!a", "a.c", "#a", "b"], []),
]

GITEA = "\n".join(
    [
        "# a comment",
        r"src/.*\\.py @writer # trailing @owner",
        "src/ @owner",
        "*.md reviewer",
        "!(src|docs)/.*|.*md @reader",
        "docs/[[:digit:]]+.txt @writer\t@reviewer",
        r"(?i)DOCS/my\ file\#1 @owner",
        "(unclosed @owner",
        "(?=docs).* @owner",
        "lonely",
    ]
)


def owners_of(text, dialect, path):
    return {owner for rule in owners.parse(text, dialect).of(path) for owner in rule.owners}


@pytest.mark.parametrize(("text", "owned", "others"), GITHUB)
def test_github_patterns(text, owned, others):
    assert [owners_of(text, "github", path) for path in owned] == [{"@x"}] * len(owned)
    assert not any("@x" in owners_of(text, "github", path) for path in others)


def test_github_owners_are_people_teams_and_addresses():
    assert owners_of("*.go @x @org/team x@example.com", "github", "a.go") == {"@x", "@org/team", "x@example.com"}


def test_lines_that_gitea_rejects_are_counted():
    assert owners.parse(GITEA, "gitea").skipped == [8, 9, 10]


@pytest.mark.gitea
def test_gitea_picks_the_same_owners(gitea_world):
    world = gitea_world
    world.create({"docs/CODEOWNERS": GITEA, ".gitea/CODEOWNERS": ".* @owner", ".github/CODEOWNERS": ".* @owner"})
    picked = []
    for n, path in enumerate(["src/deep/a.py", "src/a.md", "docs/12.txt", "docs/my file#1", "setup.cfg"]):
        world.push({path: "x"}, f"b{n}", by="bot")
        number = world.open_pull(f"b{n}", "Change", "", by="bot")
        picked.append({f"@{login}" for login in world.forge().pull(number).requested_reviewers})
        assert owners_of(GITEA, "gitea", path) == picked[-1], path
    assert all(picked)
