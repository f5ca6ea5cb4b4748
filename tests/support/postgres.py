"""A real PostgreSQL from conda-forge, on loopback, that a test may stop and start."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support import tools

PASSWORD = "dummy-database-password"


class Postgres:
    def __init__(self):
        self.bin = tools.conda("postgresql=17")
        self.port = tools.free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="mendloop-postgres-"))
        self._names = itertools.count()
        self._process = None
        self._as_user = {"env": {}, "cwd": self._folder}
        (self._folder / "password").write_text(PASSWORD, encoding="utf-8")
        if os.geteuid() == 0:  # the server refuses to run as root
            self._as_user["user"] = "nobody"
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, "nobody")
        # A locale that sorts unlike SQLite, as real servers have.
        locale = ("--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US")
        login = ("--username=mendloop", "--pwfile=password", "--auth=scram-sha-256", "-c", "scram_iterations=1")
        tools.run(self.bin / "initdb", "--no-sync", *locale, *login, "data", **self._as_user)
        self.start()

    def url(self, name="postgres"):
        return f"postgresql://mendloop:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._names)}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def start(self):
        settings = ("listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", "fsync=off")
        command = [self.bin / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_user)
        tools.wait_until(self._answers)

    def stop(self, crash=False):
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait()

    def restart(self, crash=False):
        self.stop(crash)
        self.start()

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def _execute(self, sql):
        with psycopg.connect(self.url(), autocommit=True) as db:
            db.execute(sql)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text(encoding="utf-8")
        try:
            self._execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True
