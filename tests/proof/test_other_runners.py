"""CTest, RSpec, Maven, Django, uv and Poetry, with the real programs and no settings."""

import os

import pytest

from tests.proof.projects import BUGGY, CALC, FIX, FIXED, cases
from tests.support import tools

pytestmark = pytest.mark.toolchain

C = "int add(int a, int b) { return (a < 0 ? -a : a) + b; }\nint twice(int a) { return 2 * a; }\n"
C_FIXED = C.replace("(a < 0 ? -a : a)", "a")
LISTS = """\
cmake_minimum_required(VERSION 3.10)
project(calc C)
option(CALC_TESTS "Build the tests" OFF)
add_library(calc calc.c)
if(CALC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
"""


def c_tests(**conditions):
    program = "int add(int, int), twice(int);\nint main(void) { return !(%s); }\n"
    loop = "add_executable(${t} ${t}.c)\ntarget_link_libraries(${t} calc)\nadd_test(NAME ${t} COMMAND ${t})"
    lists = {"tests/CMakeLists.txt": f"foreach(t {' '.join(conditions)})\n{loop}\nendforeach()\n"}
    return lists | {f"tests/{name}.c": program % condition for name, condition in conditions.items()}


def test_ctest_is_preferred_to_a_make_target_that_builds_no_test(project, on_path):
    on_path(tools.venv("cmake==3.31.6"))
    old = {"stale": "0", "doubles": "twice(2) == 4"}
    calc = project({"CMakeLists.txt": LISTS, "Makefile": "test:\n\tcc -c calc.c\n", "calc.c": C, **c_tests(**old)})
    new = c_tests(**old, negative="add(-1, 2) == 1")
    assert calc.expect("proven", {"calc.c": C_FIXED, **new}).fail_to_pass == ["negative"]
    assert "`doubles`" in calc.expect("regression", {"calc.c": C_FIXED.replace("2 * a", "3 * a"), **new}).summary


def test_a_header_that_cmake_copies_is_never_that_of_another_side(project, on_path):
    on_path(tools.venv("cmake==3.31.6"))
    copying = "file(COPY limit.h DESTINATION include)\ninclude_directories(${CMAKE_BINARY_DIR}/include)\n"
    files = {"CMakeLists.txt": LISTS.replace("add_library", f"{copying}add_library"), "limit.h": "#define BIAS 1\n"}
    code = "#include <limit.h>\nint add(int a, int b) { return a + b + (a < 0) * BIAS; }\n"
    calc = project(files | {"calc.c": code} | c_tests(adds="add(1, 2) == 3"), repeats=3)
    patch = {"limit.h": "#define BIAS 0\n", **c_tests(adds="add(1, 2) == 3", negative="add(-1, 2) == 1")}
    assert calc.expect("proven", patch).fail_to_pass == ["negative"]


RUBY = "module Calc\n  def self.add(a, b) = a.abs + b\n  def self.double(a) = 2 * a\nend\n"
RUBY_FIXED = RUBY.replace("a.abs", "a")


def spec(**conditions):
    examples = "".join(
        f"  it('{name}') {{ expect({condition}).to be true }}\n" for name, condition in conditions.items()
    )
    return f"require 'calc'\nRSpec.describe Calc do\n{examples}end\n"


def test_rspec(project):
    tools.debian("ruby-rspec")
    old = spec(stale="false", doubles="Calc.double(2) == 4")
    calc = project({"lib/calc.rb": RUBY, ".rspec": "--fail-fast\n", "spec/old_spec.rb": old})
    new = {"spec/new_spec.rb": spec(negative="Calc.add(-1, 2) == 1")}
    attempt = calc.prove({"lib/calc.rb": RUBY_FIXED, **new})
    assert (attempt.proof.verdict, attempt.full_runs) == ("proven", 1), attempt
    assert attempt.proof.fail_to_pass == ["spec/new_spec.rb > Calc > negative"]
    assert "doubles" in calc.expect("regression", {"lib/calc.rb": RUBY_FIXED.replace("2 * a", "3 * a"), **new}).summary


JAVA = """\
public class Calc {
    static int add(int a, int b) { return Math.abs(a) + b; }
    static int twice(int a) { return 2 * a; }
}
"""
JAVA_FIXED = JAVA.replace("Math.abs(a)", "a")
POM = """\
<project><modelVersion>4.0.0</modelVersion><groupId>demo</groupId><artifactId>calc</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies><build><plugins>%s</plugins></build></project>
"""
DEBIAN_REPOSITORY = "/usr/share/maven-repo"


def java_test(name, **conditions):
    method = "    @Test public void %s() { org.junit.Assert.assertTrue(%s); }\n"
    methods = "".join(method % each for each in conditions.items())
    return {f"src/test/java/{name}.java": f"import org.junit.Test;\npublic class {name} {{\n{methods}}}\n"}


def debian_plugin(name):
    versions = os.listdir(f"{DEBIAN_REPOSITORY}/org/apache/maven/plugins/maven-{name}-plugin")
    return f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{max(versions)}</version></plugin>"


def test_maven_with_the_users_mirror(project, tmp_path, monkeypatch):
    plugins = ("libsurefire-java", "libmaven-compiler-plugin-java", "libmaven-resources-plugin-java")
    tools.debian("maven", "default-jdk-headless", "junit4", *plugins)
    mirror = f"<mirror><id>debian</id><mirrorOf>*</mirrorOf><url>file://{DEBIAN_REPOSITORY}</url></mirror>"
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(f"<settings><mirrors>{mirror}</mirrors></settings>")
    monkeypatch.setenv("HOME", str(tmp_path))
    pom = POM % "".join(map(debian_plugin, ("resources", "compiler", "surefire")))
    old = java_test("OldTest", stale="false", doubles="Calc.twice(2) == 4")
    calc = project({"pom.xml": pom, "src/main/java/Calc.java": JAVA, **old})
    patch = {"src/main/java/Calc.java": JAVA_FIXED, **java_test("NewTest", negative="Calc.add(-1, 2) == 1")}
    attempt = calc.prove(patch)
    assert (attempt.proof.verdict, attempt.proof.fail_to_pass) == ("proven", ["NewTest.negative"]), attempt


DJANGO_RUNNER = """\
import os, sys
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
execute_from_command_line([sys.argv[0], "test"])
"""


def django_test(name, condition):
    body = f"    def test_{name}(self):\n        assert {condition}\n"
    return f"import calc\nfrom django.test import TestCase\n\nclass T(TestCase):\n{body}"


def test_django_is_run_and_installed_as_tox_says(project, online):
    files = {
        "tox.ini": "[testenv]\ndeps = dj42: Django~=4.2\ncommands = coverage run ./runtests.py {posargs}\n",
        "runtests.py": DJANGO_RUNNER,
        "calc.py": BUGGY,
        "tests/__init__.py": "",
        "tests/settings.py": "SECRET_KEY = 'x'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
        "tests/test_old.py": django_test("doubles", "calc.double(2) == 4"),
    }
    patch = {"calc.py": FIXED, "tests/test_new.py": django_test("negative", "calc.add(-1, 2) == 1")}
    proof = project(files).expect("proven", patch)
    assert (proof.command, proof.fail_to_pass) == ("python runtests.py", ["tests.test_new.T.test_negative"])


UV = """\
[project]
name = "calc"
version = "1"
requires-python = ">=3.9"
dependencies = ["inflection>=0.4"]
[dependency-groups]
dev = ["pytest"]
"""
POETRY = """\
[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
python = "^3.9"
inflection = ">=0.4"
[tool.poetry.group.test.dependencies]
pytest = "^8"
"""


@pytest.mark.parametrize(("manager", "manifest"), [("uv==0.8.4", UV), ("poetry==2.1.3", POETRY)], ids=["uv", "poetry"])
def test_the_versions_in_a_lock_file_are_installed(project, online, manager, manifest):
    locked = cases("import inflection", locked="assert inflection.__version__ == '0.4.0'")
    calc = project(CALC | {"pyproject.toml": manifest.replace(">=0.4", "==0.4.0"), "tests/test_locked.py": locked})
    lock = (tools.venv(manager) / manager.partition("=")[0], "lock")
    env = tools.INSTALL_ENV | {"UV_NATIVE_TLS": "1", "POETRY_VIRTUALENVS_CREATE": "false"}
    tools.run(*lock, cwd=calc.path, env=env)
    (calc.path / "pyproject.toml").write_text(manifest)
    tools.run(*lock, cwd=calc.path, env=env)
    calc.rebase()
    assert calc.baseline().failing == []
    calc.expect("proven", FIX)
