"""Node's runners and package managers, with the real programs and no settings."""

import json
import os

import pytest

from tests.proof.projects import JS, JS_FIXED, package
from tests.support import tools

pytestmark = pytest.mark.toolchain

HEADERS = {
    "mocha": "const check = (title, ok) => it(title, () => require('assert').ok(ok()));",
    "jest": "const check = (title, ok) => it(title, () => expect(ok()).toBe(true));",
    "vitest": "const check = (title, ok) => it(title, () => expect(ok()).toBe(true));",
    "ava": "const check = (title, ok) => require('ava')(title, (t) => t.true(ok()));",
    "tape": "const check = (title, ok) => require('tape')(title, (t) => { t.ok(ok()); t.end(); });",
    "tap": "const check = (title, ok) => require('tap').test(title, (t) => { t.ok(ok()); t.end(); });",
    "node": "const check = (title, ok) => require('node:test')(title, () => require('assert').ok(ok()));",
}
DOUBLES = "calc.double(2) === 4"
NEGATIVE = "calc.add(-1, 2) === 1"
BREAKING = JS_FIXED.replace("2 * a", "3 * a")


def module(runner, source="../calc.js", **conditions):
    checks = "".join(f"check('{title}', () => {condition});\n" for title, condition in conditions.items())
    return f"const calc = require('{source}');\n{HEADERS[runner]}\n{checks}"


@pytest.fixture(autouse=True)
def node(on_path):
    on_path(tools.node())


@pytest.fixture
def with_runners(project):
    def make(script, files, **fields):
        calc = project({"package.json": package(script, **fields), "calc.js": JS, **files}, borrow=True)
        (calc.path / ".git/info/exclude").write_text("node_modules\n")
        runners = tools.npm("jest@29.7.0", "vitest@3.2.4", "mocha@11.7.1", "ava@6.4.1", "tape@5.9.0", "tap@16.3.10")
        (calc.path / "node_modules").symlink_to(runners / "node_modules")
        return calc

    return make


@pytest.mark.parametrize(
    ("runner", "script"),
    [
        ("mocha", "mocha --bail"),
        ("ava", "xo && ava"),
        ("tape", "tape 'test/*.js'"),
        ("tap", "tap --no-check-coverage test/*.js"),
    ],
)
def test_each_test_is_seen_so_that_an_old_failure_hides_nothing(with_runners, runner, script):
    calc = with_runners(script, {"test/a.js": module(runner, stale="false", doubles=DOUBLES)})
    new = {"test/b.js": module(runner, negative=NEGATIVE)}
    attempt = calc.prove({"calc.js": JS_FIXED, **new})
    assert (attempt.proof.verdict, attempt.full_runs) == ("proven", 1), attempt
    assert [name for name in attempt.proof.fail_to_pass if "negative" in name]
    assert "doubles" in calc.expect("regression", {"calc.js": BREAKING, **new}).summary


@pytest.mark.parametrize("script", ["jest", "vitest run --globals", "mocha"])
def test_a_repeat_runs_only_the_test_that_turned(with_runners, script):
    runner = script.split()[0]
    old = {"doubles (by 2)": f"(process.stdout.write('old test' + ' ran'), {DOUBLES})"}
    calc = with_runners(script, {"test/a.test.js": module(runner, **old)})
    calc.expect("proven", {"calc.js": JS_FIXED, "test/a.test.js": module(runner, **old, negative=NEGATIVE)})
    assert sorted("old test ran" in log.read_text() for log in calc.logs.glob("*-red.log")) == [False, True]


def test_any_program_that_prints_tap_is_read(project):
    lines = "ok 1 - doubles\\nnot ok 2 - stale\\n"
    script = f"printf 'TAP version 13\\n{lines}'\n%s\nexit 1\n"
    negative = f"""node -p "(calc = require('./calc.js'), {NEGATIVE}) ? 'ok 3 - negative' : 'not ok 3 - negative'" """
    calc = project({"calc.js": JS, "test.sh": script % "echo 1..2"}, "sh test.sh")
    proof = calc.prove({"calc.js": JS_FIXED, "test.sh": script % f"{negative}; echo 1..3"}).proof
    assert proof.verdict == "tests_changed"  # The script is the runner too.
    assert calc.baseline().failing == ["stale"]


def test_an_old_failure_early_in_a_chain_does_not_hide_the_rest(project):
    files = {
        "package.json": package("node --test --test-reporter=dot test/a.js && npm audit && node --test test/b.js"),
        "calc.js": JS,
        "test/a.js": module("node", stale="false", adds="calc.add(1, 2) === 3"),
        "test/b.js": module("node", doubles=DOUBLES),
    }
    calc = project(files)
    new = {"test/a.js": module("node", stale="false", adds="calc.add(1, 2) === 3", negative=NEGATIVE)}
    assert "audit" not in calc.expect("proven", {"calc.js": JS_FIXED, **new}).command
    assert "doubles" in calc.expect("regression", {"calc.js": BREAKING, **new}).summary


@pytest.mark.parametrize("call", ["each()", "require('node:test').describe('sums', each)"])
def test_tests_that_a_helper_defines_from_data_are_found_again(project, call):
    loop = "for (const [a, b, sum] of require('./sums.json')) check(`${a} + ${b}`, () => calc.add(a, b) === sum);"
    files = {
        "package.json": package("node --test test/*.test.js"),
        "calc.js": JS,
        "test/helper.js": f"{module('node')}module.exports = () => {{ {loop} }};",
        "test/a.test.js": f"const each = require('./helper.js');\n{call};",
        "test/sums.json": "[[1, 2, 3]]",
    }
    project(files).expect("proven", {"calc.js": JS_FIXED, "test/sums.json": "[[1, 2, 3], [-1, 2, 1]]"})


@pytest.mark.parametrize(
    "odd",
    [
        "describe(class Named {}, () => it(7, () => {}));",
        "it('half a pair: \\ud83d', () => {});",
        "it('sees no flag of ours', () => expect(process.argv.slice(2)).toEqual(['--runInBand']));",
    ],
)
def test_jest_is_read_whole_and_its_tests_do_not_see_the_probe(with_runners, odd):
    calc = with_runners("jest --runInBand", {"test/a.test.js": module("jest", doubles=DOUBLES)})
    proof = calc.expect("proven", {"calc.js": JS_FIXED, "test/b.test.js": module("jest", negative=NEGATIVE) + odd})
    assert proof.fail_to_pass == ["test/b.test.js > negative"]


def test_a_tool_may_write_into_node_modules_and_the_users_copy_stays_as_it_was(with_runners):
    marker = "require('path').join(require('path').dirname(require.resolve('mocha/package.json')), 'written')"
    writes = f"(require('fs').writeFileSync({marker}, ''), true)"
    calc = with_runners("mocha", {"test/a.js": module("mocha", doubles=DOUBLES, writes=writes)})
    assert calc.baseline().failing == []
    calc.expect("proven", {"calc.js": JS_FIXED, "test/b.js": module("mocha", negative=NEGATIVE)})
    assert not (calc.path / "node_modules/mocha/written").exists()


@pytest.mark.parametrize(
    ("manager", "lock"),
    [
        ("pnpm@9.15.9", ("pnpm", "install", "--lockfile-only")),
        ("yarn@1.22.22", ("yarn", "install")),
        ("@yarnpkg/cli-dist@4.9.2", ("yarn", "install", "--mode=update-lockfile")),
    ],
)
def test_a_monorepo_is_installed_by_its_own_manager_which_this_machine_lacks(project, online, manager, lock):
    pinned = f"{lock[0]}@{manager.rpartition('@')[2]}"
    sibling = "1.0.0" if pinned.startswith("yarn@1") else "workspace:*"
    app = {"name": "app", "version": "1.0.0", "scripts": {"test": "node --test"}}
    files = {
        ".gitignore": "node_modules\n.yarn\n",
        "package.json": json.dumps({"private": True, "packageManager": pinned, "workspaces": ["packages/*"]}),
        "packages/calc/package.json": '{"name": "calc", "version": "1.0.0"}',
        "packages/calc/index.js": JS,
        "packages/app/package.json": json.dumps(app | {"dependencies": {"calc": sibling, "ms": "2.1.3"}}),
        "packages/app/test/a.js": module("node", "calc", doubles=DOUBLES, installed="require('ms')"),
    }
    if lock[0] == "pnpm":
        files["pnpm-workspace.yaml"] = "packages: ['packages/*']\n"
    calc = project(files)
    program = tools.npm(manager) / "node_modules/.bin" / lock[0]
    tools.run(program, *lock[1:], cwd=calc.path, env=tools.INSTALL_ENV | {"PATH": os.environ["PATH"]})
    calc.rebase()
    new = {"packages/app/test/b.js": module("node", "calc", negative=NEGATIVE)}
    assert calc.expect("proven", {"packages/calc/index.js": JS_FIXED, **new}).fail_to_pass == [
        "packages/app/test/b.js > negative"
    ]
    assert calc.runs().count("setup") == 2, "one for the manager and one with it, and no fallback"


def test_a_development_tool_that_cannot_be_had_does_not_keep_the_tests_from_running(project, online):
    wanted = {"ms": "2.1.3", "release-notes": "file:missing.tgz"}
    old = module("node", doubles=DOUBLES, installed="require('ms')")
    calc = project({"package.json": package("node --test", devDependencies=wanted), "calc.js": JS, "test/a.js": old})
    calc.expect("proven", {"calc.js": JS_FIXED, "test/b.js": module("node", negative=NEGATIVE)})


def test_a_package_that_a_patch_adds_is_installed_once_it_is_allowed(project, online):
    calc = project({"package.json": package("node --test"), "calc.js": JS, "test/a.js": module("node", a=DOUBLES)})
    patch = {
        "package.json": package("node --test", dependencies={"ms": "2.1.3"}, devDependencies={"xo": "1.0.0"}),
        "calc.js": f"require('ms');\n{JS_FIXED}",
        "test/b.js": module("node", negative=NEGATIVE),
    }
    calc.packages = calc.expect("environment", patch).new_packages
    assert calc.packages == ["ms@2.1.3"]
    calc.expect("proven", patch)
