"""A real Postgres server of the tests' own, on loopback, and fixtures for both databases."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from proxy.cli import app
from proxy.store.database import Database

PASSWORD = "pg-test-password"
INSTALLED = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def find_binaries():
    folders = [Path(initdb).resolve().parent for initdb in [shutil.which("initdb")] if initdb]
    folders += [folder for place in INSTALLED for folder in sorted(Path("/").glob(place))[::-1]]
    return next((folder for folder in folders if (folder / "postgres").exists()), None)


class Postgres:
    def __init__(self, binaries):
        self._binaries = binaries
        self._names = itertools.count()
        self._folder = Path(tempfile.mkdtemp(prefix="loopfuse-postgres-"))
        self._as_user = {}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        password = self._folder / "password"
        password.write_text(PASSWORD)
        password.chmod(0o644)
        flags = ["--username=loopfuse", f"--pwfile={password}", "--auth=scram-sha-256"]
        initdb = self._run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", *flags)
        assert initdb.wait() == 0, self._log()
        self.start()

    def start(self):
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": False,
            "timezone": "Asia/Tokyo",  # nothing may rely on the server's being UTC
        }
        self._server = self._run("postgres", *(f"--{k}={v}" for k, v in settings.items()))
        deadline = time.monotonic() + 60
        while True:
            with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
                return
            assert self._server.poll() is None and time.monotonic() < deadline, self._log()
            time.sleep(0.05)

    def stop(self):
        if self._server.poll() is None:
            self._server.send_signal(signal.SIGINT)  # does not wait for its clients
            self._server.wait()

    @contextmanager
    def away(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        server = psutil.Process(self._server.pid)
        server.suspend()
        processes = [server, *server.children()]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        try:
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def new_database(self):
        """The URL of an empty database."""
        name = f"test{next(self._names)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _url(self, name):
        return f"postgresql://loopfuse:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *flags):
        with (self._folder / "log").open("a") as log:
            command = [self._binaries / program, "-D", self._folder / "data", *flags]
            return subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self._folder, **self._as_user
            )

    def _log(self):
        return (self._folder / "log").read_text()


@pytest.fixture(scope="session")
def postgres():
    binaries = find_binaries()
    if binaries is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Postgres is not installed")
    server = Postgres(binaries)
    yield server
    server.close()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database_url(request, tmp_path, monkeypatch):
    """Runs a test on an empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'loopfuse.db'}"
    monkeypatch.setenv("LOOPFUSE_SPOOL_DIR", str(tmp_path))
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        database.upgrade()
        yield database


@pytest.fixture
def command(database_url, capsys, monkeypatch):
    """Runs `loopfuse` on that database in this process, and gives its `.out` and `.err`."""
    monkeypatch.delenv("LOOPFUSE_CONFIG", raising=False)

    def run(*arguments):
        app([*map(str, arguments), "--database", database_url], standalone_mode=False)
        return capsys.readouterr()

    return run
