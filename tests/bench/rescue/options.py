"""The command-line options that the benchmark and the trials share."""

import argparse
from pathlib import Path

from platformdirs import user_cache_path

from tests.bench.rescue.model import Model


def parser_for(command, description):
    parser = argparse.ArgumentParser(prog=f"python -m {command}", description=description)
    parser.add_argument("url", help="of an OpenAI-compatible server; its key is $MODEL_API_KEY")
    parser.add_argument("model", help="the model's name, which also picks the nudges' placement")
    parser.add_argument(
        "--text-calls", action="store_true", help="the model writes calls as <tool_call> text"
    )
    parser.add_argument(
        "--must-call", action="store_true", help="every reply must be a call, as in some frameworks"
    )
    parser.add_argument("--max-tokens", type=int, default=200, help="for one reply")
    parser.add_argument(
        "--cache",
        type=Path,
        default=user_cache_path("loopfuse-bench"),
        help="a folder of replies by model name and prompt; empty it if the weights change",
    )
    return parser


def model_from(options):
    return Model(
        options.url,
        options.model,
        calls_as_text=options.text_calls,
        cache=options.cache,
        max_tokens=options.max_tokens,
        must_call=options.must_call,
    )
