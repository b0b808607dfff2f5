import time

import pytest
from sqlalchemy import text

from proxy.errors import SetupError
from proxy.store.database import REVISIONS
from tests.harness.records import record, rows, store


def test_upgrade_and_version(command):
    assert "has no schema" in command("db", "version").out
    assert f"is now at schema {REVISIONS[-1]}" in command("db", "upgrade").out
    assert "was already at" in command("db", "upgrade").out
    assert f"is at schema {REVISIONS[-1]}, which is current" in command("db", "version").out


def test_prune_follows_each_teams_policy(database, command, tmp_path):
    (tmp_path / "config/teams").mkdir(parents=True)
    (tmp_path / "config/teams/legal.yaml").write_text("audit: {keep_days: 365}")
    old = {"created_at": time.time() - 40 * 86400}
    store(database, record(**old), record(team="legal", conversation_id="c2", **old))
    assert "Deleted 1 request " in command("db", "prune", "--config", tmp_path / "config").out
    assert rows(database, "SELECT team FROM requests") == [("legal",)]


def test_prune_without_a_teams_policy_deletes_nothing(database, command):
    store(database, record(team="legal", created_at=time.time() - 40 * 86400))
    with pytest.raises(SetupError, match=r"team 'legal'.*--config"):
        command("db", "prune")
    assert rows(database, "SELECT team FROM requests") == [("legal",)]


@pytest.mark.parametrize("words", ["db upgrade", "db version", "db prune", "audit stats", "replay"])
def test_every_command_refuses_a_newer_database(database, command, words):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="newer release"):
        command(*words.split())
