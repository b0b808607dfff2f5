"""Makes the database that every later release must open. Run it once, for a release.

python -m tests.proxy.store.releases.make

It keeps what a real server wrote for a nudged run and a stopped one. Beside it goes the request
that resumed the stopped run, which a later release must forward with the very same nudges.
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.harness.agent import Agent, heeding, stubborn
from tests.harness.model import ScriptedModel
from tests.harness.server import Server
from tests.harness.wire import Say


def main():
    file = Path(__file__).with_name(f"{version('loopfuse')}.sqlite")
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        server = Server(folder, "--upstream", model.url)
        try:
            for model.script in (heeding, stubborn):
                agent = Agent(server.openai())
                agent.run()
            model.script = lambda asked: Say("As you wish.")
            agent.say("Leave it, and sum up.")
            sent = {"model": "gpt-4o", "messages": agent.messages}
            agent.ask()
        finally:
            server.stop()
        assert agent.actions[-1] == "stop" and model.asked[-1].nudges, "the loop was not stopped"
        resumed = {"sent": sent, "forwarded": model.asked[-1].json["messages"]}
        file.with_suffix(".json").write_text(json.dumps(resumed) + "\n")
        file.unlink(missing_ok=True)
        with closing(sqlite3.connect(Path(folder) / "audit.db")) as written:
            written.execute("VACUUM INTO ?", [str(file)])
    print(file)


if __name__ == "__main__":
    main()
