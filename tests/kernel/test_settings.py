"""Settings, and the files and JSON that users write."""

import pytest

from mendloop.kernel import inputs
from mendloop.kernel.errors import UsageError
from mendloop.kernel.settings import Section, Settings


class Sample(Section, frozen=True):
    command: str = ""
    repeats: int = 1


def test_later_layers_win_field_by_field(home):
    home.settings.write_bytes(b'[tests]\ncommand = "own"\nrepeats = 2\n[repos."O/R".tests]\nrepeats = 3')
    assert Settings.load(home).section("tests", Sample) == Sample("own", 2)
    settings = Settings.load(home, "o/r").with_repository_file(b'[tests]\ncommand = "theirs"')
    assert settings.section("tests", Sample) == Sample("theirs", 3)
    assert settings.with_flags({"tests": {"command": "flag"}}).section("tests", Sample) == Sample("flag", 3)


@pytest.mark.parametrize("table", ["agent", "sandbox", "budget", "notify", "repos"])
def test_a_repository_sets_only_tests_and_bounds(table):
    with pytest.raises(UsageError, match=f"cannot hold `{table}`"):
        Settings().with_repository_file(f"[{table}]".encode())


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[tests", "TOML"),
        ("[test]", "`test`"),
        ("[tests]\nrepeat = 2", "repeat"),
        ("[tests]\nrepeats = '2'", "repeats"),
    ],
)
def test_a_mistake_is_named_with_its_file(home, text, named):
    home.settings.write_text(text, encoding="utf-8")
    with pytest.raises(UsageError, match=rf"settings\.toml.*{named}"):
        Settings.load(home).section("tests", Sample)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_read_alike_however_they_were_saved(home, tmp_path, encoding):
    home.settings.write_bytes('[tests] \r\ncommand = "é"\r\n'.encode(encoding))
    (tmp_path / "given.json").write_bytes('{"command": "é"}\r\n'.encode(encoding))
    assert Settings.load(home).section("tests", Sample) == Sample("é")
    assert inputs.read_json(str(tmp_path / "given.json"), Sample, "--given") == Sample("é")


def test_bad_input_is_refused_with_its_cause():
    for raw, cause in ((b"caf\xe9 au lait", "not UTF-8"), (b" " * (inputs.MAX_INPUT_BYTES + 1), "larger than")):
        with pytest.raises(UsageError, match=cause):
            inputs.decode(raw, "The file")
    for argument, cause in (('{"repeats": "x"}', "repeats"), ("{", "--given"), ("missing.json", "Cannot read")):
        with pytest.raises(UsageError, match=cause):
            inputs.read_json(argument, Sample, "--given")
