"""Ruby: RSpec, read through a probe that `SPEC_OPTS` makes it load. Other runners give their exit status."""

import re
import shlex
from pathlib import Path

from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, folder_of, name_of
from mendloop.proof.languages.base import Language
from mendloop.proof.launch import Launch
from mendloop.proof.results import Result
from mendloop.proof.setup.model import InstallStep, SetupContext

_PROBE = Path(__file__).resolve().parent / "probes" / "rspec.rb"
_UNLOADED = re.compile(r"^An error occurred while loading (?:\./)?(\S+?)\.?$(.{0,3000})", re.M | re.S)


class Ruby(Language):
    suffixes = (".rb",)
    project_files = ("Gemfile",)
    test_definition = r"^\s*(it|specify|example)\b"
    recipe_files = {"rake": ("Rakefile",)}  # noqa: RUF012
    toolchain = "ruby"
    manifests = re.compile(r"(^|/)(Gemfile(\.lock)?|[^/]{1,200}\.gemspec)$")
    download_variables = ("BUNDLE_PATH",)
    missing_module = re.compile(r"cannot load such file -- (\w[\w/-]*)")
    missing_dependency = re.compile(r"Bundler::GemNotFound|Could not find gem")
    load_error = re.compile(r"cannot load such file|uninitialized constant|\.rb:\d+: syntax error")

    def detect_commands(self, base: Commit) -> list[str]:
        if any(path.startswith("spec/") and path.endswith("_spec.rb") for path in base.files):
            runner = "rspec"
        elif re.search(r"TestTask|Minitest", base.text("Rakefile")):
            runner = "rake test"
        else:
            return []
        return [f"bundle exec {runner}", runner] if "Gemfile" in base.files else [runner]

    def changes_runner(self, base: Commit, head: Commit, path: str, command: Command) -> bool:
        return name_of(path) in (".rspec", ".rspec-local")

    def find_dependencies(self, context: SetupContext) -> list[InstallStep]:
        context.dependencies.readable.append(_PROBE.parent)
        gemfile = context.command.nearest("Gemfile") if context.command.mentions("bundle") else None
        return [InstallStep(["bundle", "install"], folder_of(gemfile))] if gemfile else []

    def prepare_run(self, launch: Launch) -> bool:
        launch.env["SPEC_OPTS"] = shlex.join(["--require", str(_PROBE), "--no-fail-fast"])
        return True

    def read_results(self, launch: Launch, output: str) -> list[Result] | None:
        results = launch.probe_results("rspec")
        if results is None:
            return None
        return results + [Result(path, "broken", path, text) for path, text in _UNLOADED.findall(output)]

    def test_lacks_name(self, failure: str) -> bool:
        return bool(re.search(r"NoMethodError: undefined method .{0,300}\n\S*_spec\.rb:", failure))

    def same_code(self, before: str, after: str, base: Commit) -> bool:
        return _without_comments(before) == _without_comments(after)


def _without_comments(text: str) -> list[str]:
    """A comment at the top of a file, such as `# frozen_string_literal: true`, is an order to Ruby."""
    return [line for line in text.splitlines() if line.strip() and not re.match(r"\s*#(?!\{| *\w+: \w+$)", line)]
