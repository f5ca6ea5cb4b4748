"""Each runner and each kind of build, with the real programs."""

import hashlib
import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.proof.projects import CALC, JS, JS_FIXED, NEW_TEST, UNITTEST, package
from tests.support import tools
from tests.support.repos import write

pytestmark = pytest.mark.toolchain


IMPORTS = {
    "node": "const { describe, it } = require('node:test'); const calc = require('../calc.js');",
    "jest": "const calc = require('../calc.js');",
    "vitest": "import { describe, it } from 'vitest'; import calc from '../calc.js';",
}


def js_test(imports, title, condition):
    return f"{imports}\ndescribe('calc', () => {{ it('{title}', () => {{ if (!({condition})) throw Error(); }}) }})"


@pytest.mark.parametrize(
    ("runner", "script"),
    [("node", "node --test"), ("jest", "NODE_OPTIONS=--no-warnings jest"), ("vitest", "vitest run")],
)
def test_javascript(project, on_path, runner, script):
    on_path(tools.node())
    old = {"test/old.test.js": js_test(IMPORTS[runner], "doubles", "calc.double(2) === 4")}
    new = {"test/new.test.js": js_test(IMPORTS[runner], "adds", "calc.add(-1, 2) === 1")}
    files = {"package.json": package(script), ".gitignore": "node_modules\n", "calc.js": JS, **old}
    calc = project(files, borrow=True)
    if runner != "node":
        installed = tools.npm("jest@29.7.0", "vitest@3.2.4") / "node_modules"
        (calc.path / "node_modules").symlink_to(installed)
    attempt = calc.prove({"calc.js": JS_FIXED, **new})
    assert attempt.proof.fail_to_pass == ["test/new.test.js > calc > adds"], attempt
    assert (attempt.proof.verdict, attempt.full_runs) == ("proven", 1)
    assert ("doubles" if runner == "node" else "old.test") not in next(calc.logs.glob("*-red.log")).read_text()
    if runner == "node":
        calc.expect("regression", {"calc.js": JS_FIXED.replace("2 * a", "3 * a"), **new})
        calc.expect("regression", {"calc.js": JS + "process.exit(0);\n", **new})
        late = js_test(IMPORTS[runner] + "require('../more.js');", "adds", "true")
        calc.expect("unprovable", {"calc.js": JS_FIXED, "more.js": "", "test/new.test.js": late})


@pytest.mark.parametrize("borrow", [True, False], ids=["the user's node_modules", "installed"])
def test_an_npm_workspace_links_to_each_sides_own_packages(project, on_path, borrow):
    on_path(tools.node())
    imports = "const { describe, it } = require('node:test'); const calc = require('@demo/calc');"
    files = {
        ".gitignore": "node_modules\n",
        "package.json": package("node --test", workspaces=["packages/*"]),
        "packages/calc/package.json": '{"name": "@demo/calc", "version": "1.0.0"}',
        "packages/calc/index.js": JS,
        "test/old.test.js": js_test(imports, "doubles", "calc.double(2) === 4"),
    }
    calc = project(files, borrow=borrow)
    if borrow:
        tools.run(shutil.which("npm"), "install", "--no-package-lock", "--offline", cwd=calc.path, env=os.environ)
    patch = {"packages/calc/index.js": JS_FIXED, "test/new.test.js": js_test(imports, "adds", "calc.add(-1, 2) === 1")}
    calc.expect("proven", patch)


C_SOURCE = """#include <Python.h>
static PyObject *add(PyObject *self, PyObject *args) {
    long a, b;
    return PyArg_ParseTuple(args, "ll", &a, &b) ? PyLong_FromLong(labs(a) + b) : NULL;
}
static PyMethodDef methods[] = {{"add", add, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "calc", NULL, -1, methods};
PyMODINIT_FUNC PyInit_calc(void) { return PyModule_Create(&module); }
"""


def test_a_c_extension_is_built_on_each_side(project, online):
    setup = "from setuptools import *\nsetup(name='calc', py_modules=[], ext_modules=[Extension('calc', ['calc.c'])])\n"
    files = {"setup.py": setup, "calc.c": C_SOURCE, "tests/test_add.py": CALC["tests/test_add.py"]}
    # This leaves a build of the base, and setuptools' import hook for it; neither may reach the other side.
    calc = project(files, UNITTEST, setup="pip install setuptools==80.9.0 && pip install --no-build-isolation -e .")
    calc.expect("proven", {"calc.c": C_SOURCE.replace("labs(a)", "a"), **NEW_TEST})


def test_an_npm_package_is_installed_from_its_lock_file_and_built_on_each_side(project, on_path, online):
    on_path(tools.node())
    imports = "const { describe, it } = require('node:test'); const calc = require('..'); require('ms');"
    scripts = {"test": "node --test", "build": "mkdir -p dist && cp calc.js dist", "prepare": "npm run build"}
    manifest = package("", scripts=scripts, main="dist/calc.js", dependencies={"ms": "2.1.3"})
    calc = project({"package.json": manifest, "calc.js": JS, "test/old.test.js": js_test(imports, "is", "calc")})
    tools.run("npm", "install", "--package-lock-only", "--ignore-scripts", "--no-audit", cwd=calc.path, env=os.environ)
    calc.rebase()
    calc.expect("proven", {"calc.js": JS_FIXED, "test/new.test.js": js_test(imports, "adds", "calc.add(-1, 2) === 1")})


GO = "package calc\n\nfunc Add(a, b int) int { return max(a, -a) + b }\n\nfunc Double(a int) int { return 2 * a }\n"
GO_FIXED = GO.replace("max(a, -a)", "a")


def go_test(name, condition):
    return f'package calc\n\nimport "testing"\n\nfunc Test{name}(t *testing.T) {{ if !({condition}) {{ t.Fail() }} }}'


def test_go(project, on_path):
    on_path(tools.conda("go-nocgo=1.24"))
    files = {
        "pkg/go.mod": "module calc\n\ngo 1.21\n",
        "pkg/calc.go": GO,
        "pkg/old_test.go": go_test("Double", "Double(2) == 4"),
    }
    calc = project(files, "cd pkg && go test ./...")
    new = {"pkg/new_test.go": go_test("Add", "Add(-1, 2) == 1")}
    attempt = calc.prove({"pkg/calc.go": GO_FIXED, **new})
    assert (attempt.proof.verdict, attempt.proof.fail_to_pass, attempt.full_runs) == ("proven", ["calc.TestAdd"], 1), (
        attempt
    )
    calc.expect("tests_changed", {"pkg/calc.go": GO_FIXED.replace("2 * a", "3 * a"), "pkg/old_test.go": None, **new})
    calc.expect("unprovable", {"pkg/calc.go": GO + "\nconst New = 1\n", "pkg/new_test.go": go_test("New", "New == 1")})


def test_a_go_module_that_a_patch_adds_is_downloaded_once_it_is_allowed(project, on_path, tmp_path, monkeypatch):
    on_path(tools.conda("go-nocgo=1.24"))
    versions = tmp_path / "proxy/example.com/sum/@v"
    versions.mkdir(parents=True)
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "v1.0.0.mod").write_text("module example.com/sum\n")
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.com/sum@v1.0.0/sum.go", "package sum\nfunc Of(a, b int) int { return a + b }\n")
    monkeypatch.setenv("GOPROXY", (tmp_path / "proxy").as_uri())
    monkeypatch.setenv("GOSUMDB", "off")
    calc = project({"go.mod": "module calc\n\ngo 1.21\n", "calc.go": GO, "old_test.go": go_test("Old", "true")})
    code = GO.replace("\n\n", '\nimport "example.com/sum"\n', 1).replace("max(a, -a) + b", "sum.Of(a, b)")
    (calc.path / "calc.go").write_text(code)
    own_cache = {"GOPATH": str(tmp_path / "go"), "GOFLAGS": "-modcacherw"}
    tools.run("go", "get", "example.com/sum@v1.0.0", cwd=calc.path, env=os.environ | own_cache)
    head = calc.patch({"new_test.go": go_test("Add", "Add(-1, 2) == 1")})
    calc.packages = calc.prover().prove(calc.base, head).proof.new_packages
    assert calc.packages == ["example.com/sum@v1.0.0"]
    attempt = calc.prover().prove(calc.base, head)
    assert attempt.proof.verdict == "proven", attempt


RUST = """/// ```
/// assert_eq!(calc::add(1, 2), 3);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a.abs() + b }

pub fn double(a: i32) -> i32 { 2 * a }

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles() { assert_eq!(double(2), 4, "{}", '}'); }
    // more
}
"""
RUST_TEST = "#[test]\n    fn adds() { assert_eq!(add(-1, 2), 1); }"


def test_cargo_with_tests_inside_the_source(project, on_path):
    on_path(tools.conda("rust=1.88"))
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n'
    calc = project({"Cargo.toml": manifest, "src/lib.rs": RUST}, "cargo test -q")
    fixed = "// The doctest moves down.\n" + RUST.replace("a.abs()", "a").replace("// more", RUST_TEST)
    attempt = calc.prove({"src/lib.rs": fixed})
    assert attempt.proof.fail_to_pass == ["calc src/lib.rs tests::adds"], attempt
    assert (attempt.proof.verdict, attempt.full_runs) == ("proven", 1)
    calc.expect(
        "tests_changed", {"src/lib.rs": fixed.replace("2 * a", "3 * a").replace("double(2), 4", "double(2), 6")}
    )


def test_a_crate_that_a_patch_adds_is_downloaded_once_it_is_allowed(project, on_path, tmp_path, monkeypatch):
    on_path(tools.conda("rust=1.88"))
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\n'
    crate = {"Cargo.toml": manifest.replace("calc", "sums"), "src/lib.rs": "pub fn of(a: i32, b: i32) -> i32 { a + b }"}
    write(tmp_path, {f"sums-0.1.0/{name}": text for name, text in crate.items()})
    packed = Path(shutil.make_archive(tmp_path / "registry/sums/0.1.0/packed", "gztar", tmp_path, "sums-0.1.0"))
    checksum = hashlib.sha256(packed.read_bytes()).hexdigest()
    packed.rename(packed.with_name("download"))
    with tools.serving(tmp_path / "registry") as url:
        entry = {"name": "sums", "vers": "0.1.0", "deps": [], "cksum": checksum, "features": {}}
        source = f'[source.crates-io]\nreplace-with = "ours"\n[source.ours]\nregistry = "sparse+{url}/"\n'
        write(tmp_path / "registry", {"config.json": json.dumps({"dl": url}), "su/ms/sums": json.dumps(entry)})
        write(tmp_path, {"cargo/config.toml": source})
        monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
        calc = project({"Cargo.toml": manifest, "src/lib.rs": RUST})
        fixed = RUST.replace("a.abs() + b", "sums::of(a, b)").replace("// more", RUST_TEST)
        patch = {"Cargo.toml": f'{manifest}sums = "0.1"\n', "src/lib.rs": fixed}
        calc.packages = calc.expect("environment", patch).new_packages
        assert calc.packages == ["sums@0.1"]
        calc.expect("proven", patch)
