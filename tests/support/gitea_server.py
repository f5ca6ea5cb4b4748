"""A real Gitea on loopback, started on first use, one for each process, and gone when that process is."""

import atexit
import functools
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx

from tests.support import tools
from tests.support.world import PEOPLE

_SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[oauth2]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
BATCH_LENGTH = 1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[packages]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[git.config]
core.hooksPath = {folder}/hooks
core.fsync = none
receive.autogc = false
[i18n]
LANGS = en-US
NAMES = English
[log]
LEVEL = Warn
"""

# Starting Gitea's program costs more than all the rest of a push, so a hook calls it only where it has a say: not for
# the server's own pushes, and not to ask whether a writer may push to a repository with no `guarded` file.
_HOOK = """\
#!/bin/sh
[ "$GITEA_INTERNAL_PUSH" = true ] && exit
case "{name} $GITEA_PUSHER_NAME" in
  "pre-receive owner" | "pre-receive writer" | "pre-receive reviewer" | "pre-receive bot") [ -e guarded ] || exit 0
esac
exec "{program}" hook --config "{folder}/app.ini" {name}
"""

# The pipe on standard input closes however the test run ends.
_SUPERVISOR = '"$@" web & read _; kill -9 $!; wait; rm -rf "$HOME"'


class Server:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-", dir=tools.CACHE.parent))
        program, port = tools.conda("gitea=1.25.5") / "gitea", tools.free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.password = secrets.token_hex(8)
        self._command = [program, "--config", self.folder / "app.ini"]
        self._options = {"cwd": self.folder, "env": {"PATH": os.environ["PATH"], "HOME": str(self.folder)}}
        self._write_files(program, port)
        self._start()
        self._add_people()

    def guard(self, slug):
        """From now on, ask Gitea about every push to this repository."""
        (self.folder / "data/gitea-repositories" / f"{slug.lower()}.git" / "guarded").touch()

    def new_token(self, login, scopes=("all",)):
        asked = {"name": secrets.token_hex(4), "scopes": scopes}
        return self._post(f"/users/{login}/tokens", login, asked)["sha1"]

    def _write_files(self, program, port):
        (self.folder / "app.ini").write_text(_SETTINGS.format(folder=self.folder, port=port), encoding="utf-8")
        (self.folder / "hooks").mkdir()
        for name in ("pre-receive", "post-receive"):
            hook = self.folder / "hooks" / name
            hook.write_text(_HOOK.format(name=name, program=program, folder=self.folder), encoding="utf-8")
            hook.chmod(0o755)
        if os.geteuid() == 0:  # Gitea refuses to run as root
            self._options |= {"user": "nobody", "group": 65534, "extra_groups": []}
            for path in (self.folder, *self.folder.rglob("*")):
                shutil.chown(path, "nobody")

    def _start(self):
        self._client = httpx.Client(base_url=f"{self.url}/api/v1", verify=False, trust_env=False, timeout=120)
        with (self.folder / "output.log").open("wb") as log:
            streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log}
            command = ["sh", "-c", _SUPERVISOR, "sh", *self._command]
            self.supervisor = subprocess.Popen(command, start_new_session=True, **streams, **self._options)
        atexit.register(self.supervisor.communicate)
        try:
            tools.wait_until(self._answers)
        except AssertionError:
            raise AssertionError((self.folder / "output.log").read_text(encoding="utf-8")[-2000:]) from None

    def _answers(self):
        try:
            return self._client.get("/version").is_success
        except httpx.TransportError:
            return False

    def _add_people(self):
        account = ["--username", "keeper", "--email", "keeper@example.invalid", "--password", self.password]
        create = ["admin", "user", "create", "--admin", "--must-change-password=false", *account]
        tools.run(*self._command, *create, **self._options)
        for login in PEOPLE:
            account = {"username": login, "email": f"{login}@example.invalid", "password": self.password}
            self._post("/admin/users", "keeper", account | {"must_change_password": False})
        self.tokens = {login: self.new_token(login) for login in PEOPLE}

    def _post(self, path, login, json):
        return self._client.post(path, json=json, auth=(login, self.password)).raise_for_status().json()


shared = functools.cache(Server)
