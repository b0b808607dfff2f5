"""Runs tasks on a real model with no proxy, with nudges alone and with rescue."""

import tempfile
from contextlib import ExitStack

from tests.bench.rescue import tasks
from tests.bench.rescue.agent import describe
from tests.bench.rescue.arms import ARMS, CONFIG, run_arm
from tests.bench.rescue.options import model_from, parser_for
from tests.bench.rescue.report import report
from tests.harness.model import ScriptedModel
from tests.harness.server import Server


def main():
    parser = parser_for("tests.bench.rescue", __doc__)
    parser.add_argument("--set", choices=tasks.SETS, default="tuning")
    parser.add_argument("--tasks", nargs="+", metavar="NAME", help="run only these of the set")
    parser.add_argument("--cap", type=int, default=20, help="the client's limit on turns")
    options = parser.parse_args()
    by_name = {task.name: task for task in tasks.load(options.set)}
    if unknown := set(options.tasks or ()) - set(by_name):
        parser.error(f"the {options.set} set has no task {min(unknown)}")
    model, results = model_from(options), []
    with ExitStack() as stack:
        upstream = stack.enter_context(ScriptedModel(lambda asked: model.answer(asked.json)))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        proxy = Server(folder, "--upstream", upstream.url, config=CONFIG)
        stack.callback(proxy.stop)
        for task in map(by_name.get, options.tasks or by_name):
            runs = {}
            for arm in ARMS:
                runs[arm] = run_arm(arm, task, model, upstream, proxy, options.cap)
                print(f"{task.name}, {arm}: {describe(runs[arm])}", flush=True)
            results.append(runs)
    print(f"\n{report(results)}")


if __name__ == "__main__":
    main()
