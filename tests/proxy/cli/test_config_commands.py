"""`loopfuse init`, `check` and `keys`."""

import json
import re

import jsonschema
import pytest
import yaml

from proxy.packaged import CONFIG
from proxy.teams.registry import Teams
from tests.harness.config import ConfigFolder, refusal
from tests.harness.server import loopfuse


@pytest.fixture
def folder(tmp_path):
    text = "mode: shadow\nmodels: {'*-mini': {mode: off}}\n"
    return ConfigFolder(tmp_path / "c", {"teams/search.yaml": text})


def test_the_starter_is_valid_and_changes_no_default(run, tmp_path):
    assert run("init")[0] == 0
    status, out, err = run("check loopfuse-config")
    assert (status, err) == (0, "")
    assert re.search(r"example +shadow", out)
    started, packaged = Teams(tmp_path / "loopfuse-config"), Teams(None)
    assert started.get("default").for_model(None) is packaged.get("default").for_model(None)
    assert started.operator == packaged.operator


def test_the_starter_shows_every_default_ready_to_switch_on(run, tmp_path):
    run("init c")
    for name in ("default.yaml", "operator.yaml"):
        switched_on = re.sub(r"(?m)^( *)#(?=[^\s#])", r"\1", (tmp_path / "c" / name).read_text())
        assert yaml.safe_load(switched_on) == yaml.safe_load((CONFIG / name).read_text())


def test_init_overwrites_nothing(run, folder):
    folder.save({"default.yml": "mode: off", "operator.yaml": "require_key: true"})
    assert run("init --config c")[1].count("kept") == 2
    teams = folder.teams()
    assert (teams.get("default").policy.mode, teams.operator.require_key) == ("off", True)


def test_check_lists_every_problem_of_every_file(run, folder):
    broken = {"teams/a.yaml": "mod: off\nrule: []", "teams/b.yml": "[", "upstreams.yaml": "rutes:"}
    folder.save(broken)
    status, out, err = run("check --config c")
    assert (status, out) == (2, "")
    places = ["c/teams/a.yaml:1", "c/teams/a.yaml:2", "c/teams/b.yml:1", "c/upstreams.yaml:1"]
    assert [line.partition(": ")[0] for line in err.splitlines()] == places


def test_check_takes_a_single_file(run, folder):
    folder.save({"operator.yaml": "locked: [audit]"})
    assert [run(f"check c/{name}.yaml")[0] for name in ("teams/search", "operator")] == [0, 0]
    folder.save({"teams/search.yaml": "\nmod: off"})
    status, _, err = run("check c/teams/search.yaml")
    assert (status, err.partition(": ")[0]) == (2, "c/teams/search.yaml:2")


@pytest.mark.parametrize("team", ["operator", "keys", "upstreams"])
def test_a_team_may_be_named_like_another_kind_of_file(run, folder, team):
    folder.save({f"teams/{team}.yaml": "mode: shadow"})
    assert "is a valid policy" in run(f"check c/teams/{team}.yaml")[1]


def test_check_warns_of_what_has_no_effect(run, folder):
    run("keys create search --config c")
    hook = "webhooks: [{url: 'http://127.0.0.1/', secret_env: PATH, teams: [serch]}]"
    folder.save({"defaults.yaml": "mode: off", "teams/search.yaml": None, "operator.yaml": hook})
    status, _, err = run("check c")
    assert status == 0
    assert re.search(r'defaults.yaml: is not read.*did you mean "default"', err)
    assert re.search(r'keys.yaml: .* team "search"', err)
    assert re.search(r'operator.yaml: .* team "serch"', err)


def test_check_prints_the_effective_policy(run, folder):
    out = run("check c --team search")[1]
    assert out.startswith(f"# version {folder.teams().get('search').for_model(None).version}\n")
    policy = yaml.safe_load(out)
    assert (policy["mode"], policy["audit"]["keep_days"]) == ("shadow", 30)
    assert yaml.safe_load(run("check c --team search --model o4-mini")[1])["mode"] == "off"


@pytest.mark.parametrize(
    ("flag", "text", "valid"),
    [
        ("--schema", (CONFIG / "default.yaml").read_text(), True),
        ("--schema", (CONFIG / "strict.yaml").read_text(), True),
        ("--schema", "# nothing", True),
        ("--schema", "extends: strict\nmodels: {m: {detectors: {cycle: {stop_at: 9}}}}", True),
        ("--schema", "tools: {a: {detectors: {repeat: {stop_at: 9}}}}", True),
        ("--schema", "tools: {a: {detectors: {repeat: {stop_after: 9}}}}", False),
        ("--schema", "models: {m: {mode: loud}}", False),
        ("--schema", "rules: [{kind: regex}]", False),
        ("--operator-schema", (CONFIG / "operator.yaml").read_text(), True),
        ("--operator-schema", "limits: {max_body_bytes: 8 MiB}", True),
        ("--operator-schema", "webhooks: [{url: 'http://127.0.0.1/'}]", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_schemas_judge_files_as_the_server_does(run, flag, text, valid):
    schema = json.loads(run(f"check {flag}")[1])
    assert jsonschema.Draft202012Validator(schema).is_valid(yaml.safe_load(text)) == valid


@pytest.mark.parametrize("group", ["audit", "db", "keys"])
def test_a_group_alone_prints_its_help(run, group):
    status, out, _ = run(group)
    assert status == 0 and f"loopfuse {group}" in out


def test_a_key_s_life(run, folder):
    status, out, _ = run("keys create search --name ci --config c")
    key = out.strip()
    assert (status, folder.teams().by_key(key).name) == (0, "search")
    assert not any(key[8:] in path.read_text() for path in folder.path.rglob("*.yaml"))
    listed = json.loads(run("keys list --json --config c")[1])
    assert (listed["team"], listed["name"], listed["revoked"]) == ("search", "ci", None)
    assert listed["id"] in run("keys list --config c")[1]
    assert run(f"keys revoke {listed['id']} --config c")[0] == 0
    assert folder.teams().by_key(key) is None
    assert json.loads(run("keys list --json --config c")[1])["revoked"]


def test_a_letter_that_the_terminal_lacks_is_spelled_out(run, folder):
    run("keys create search --name Zoë --config c")
    listed = loopfuse("keys", "list", "--config", "c", env={"PYTHONIOENCODING": "ascii"})
    assert (listed.returncode, r"Zo\xeb" in listed.stdout) == (0, True)


@pytest.mark.parametrize("team", ["search", "default"])
def test_a_team_stays_closed_after_a_restart_without_the_key_file(run, folder, team):
    before = folder.teams().get(team).for_model(None).version
    run(f"keys create {team} --config c")
    folder.save({"keys.yaml": None})
    assert refusal(folder.teams(), team).status == 401
    assert folder.teams().get(team).for_model(None).version == before


def test_a_team_file_that_can_t_take_another_line_is_left_alone(run, folder):
    folder.save({"teams/search.yaml": "{mode: shadow}"})
    assert "Set `require_key: true`" in run("keys create search --config c")[2]
    assert (folder.path / "teams/search.yaml").read_text() == "{mode: shadow}"


def test_a_key_can_be_revoked_while_a_policy_is_broken(run, folder):
    key = run("keys create search --config c")[1].strip()
    folder.save({"default.yaml": "["})
    assert run(f"keys revoke {key} --config c")[0] == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("check", "--config DIR"),
        ("check nowhere", "No such file"),
        ("check c --team serch", 'did you mean "search"'),
        ("init c/teams/search.yaml", "can't be written"),
        ("keys list", "--config DIR"),
        ("keys create serch --config c", 'did you mean "search"'),
        ("keys revoke 123 --config c", "no key has that id"),
    ],
)
def test_bad_input_gets_one_line(run, folder, line, words):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert words in err


def test_check_lists_every_bad_lock_and_misplaced_key(run, folder):
    folder.save({"operator.yaml": "locked: [mod, audi]", "teams/a.yaml": "locked: []\nplugins: []"})
    assert len(run("check c")[2].splitlines()) == 4


def test_check_warns_of_a_team_s_file_that_is_not_read(run, folder, tmp_path):
    unread = ["c/team/a.yaml", "c/teams/b", "c/teams/c.yaml.txt"]
    for name in (*unread, "c/teams/README.md", "c/teams/.gitkeep"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mode: off")
    status, _, err = run("check c")
    assert (status, [line.split(": ")[1] for line in err.splitlines()]) == (0, unread)


@pytest.mark.slow
def test_check_warns_of_a_provider_that_litellm_lacks(folder, tmp_path):
    routes = "routes: [{models: a, provider: antropic}, {models: b, provider: gemini}]"
    folder.save({"upstreams.yaml": routes})
    [warning] = loopfuse("check", tmp_path / "c").stderr.splitlines()
    assert warning.endswith('no provider "antropic"; did you mean "anthropic"?')
