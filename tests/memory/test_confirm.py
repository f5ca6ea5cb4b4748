from mendloop.git.repo import Repo
from mendloop.memory.base import Claim
from mendloop.memory.confirm import confirm
from tests.support import repos


def test_claims_that_are_checked_together_each_stand_or_fall_alone(tmp_path):
    text = "".join(f"line {number}\n" for number in range(40)) + "def round_price():\n    pass\n"
    repo = Repo(repos.make_repo(tmp_path / "shop", {"money.py": text, "dates.py": "day = 1\n"}))
    first = repo.resolve("HEAD")
    (repo.path / "dates.py").write_text("day = 2\n", encoding="utf-8")
    repos.git(repo.path, "commit", "--quiet", "--all", "--message", "Later")
    claims = [Claim("commit", name) for name in (repo.resolve("HEAD"), first)]
    claims += [Claim("file", "dates.py", "day = 2\n"), Claim("file", "money.py", text), Claim("file", "gone.py", "x")]
    (commit, file), stale = confirm(repo, first, claims, [], "roundPrice", 5)
    assert (commit.id, file.path, stale) == (first[:10], "money.py", 3)
    assert file.text.splitlines()[2] == "41: def round_price():"
