"""Decides whose API key goes upstream, and what the operator's key may be used for."""

import re
from collections.abc import Callable
from operator import itemgetter
from urllib.parse import unquote_to_bytes

from msgspec.structs import replace

from proxy.dialects.families import ANTHROPIC, GOOGLE, GOOGLE_MODEL, OPENAI, Family
from proxy.errors import Refusal
from proxy.teams.keys import WHOLE_KEY
from proxy.upstream.address import check_path, parameter_name
from proxy.upstream.protocol import Outgoing

# A signer sets or checks a request's credentials before it goes upstream. It may raise `Refusal`.
Signer = Callable[[Outgoing], Outgoing]

_INFERENCE = re.compile(
    r"POST /(?:v1|openai(?:/v1|/deployments/[\w.:-]+)?|v1beta/openai)/"
    r"(?:chat/completions|completions|responses(?:/compact|/input_tokens)?"
    r"|messages(?:/count_tokens)?|embeddings|moderations|rerank"
    r"|images/(?:generations|edits|variations)|audio/(?:speech|transcriptions|translations))/?"
    r"|GET /(?:v1(?:alpha|beta1?)?|openai(?:/v1)?)/models(?:/[^/]*)?"
    rf"|POST {GOOGLE_MODEL}"
    r"(?:generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents|predict)"
    r"|POST /api/(?:chat|generate|embed|embeddings|show)/?|(?:GET|HEAD) /(?:api/(?:tags|version))?"
)
# With the operator's key, only these headers and parameters pass. A deny list would not do, since
# every gateway has its own names for a key, an account or a host.
_ALLOWED_HEADERS = re.compile(
    rb"accept(?:-encoding)?|content-(?:type|encoding)|user-agent|via|trace(?:parent|state)"
    rb"|anthropic-(?:version|beta)|openai-beta|idempotency-key|x-(?:client-)?request-id"
    rb"|x-stainless-.*|x-goog-api-client|x-server-timeout"
)
_ALLOWED_PARAMETERS = (
    *("api-version", "beta", "limit", "after_id", "before_id"),
    *("alt", "$alt", "pageSize", "pageToken"),
)
_GOOGLE_HEADER = GOOGLE.key_header.encode()
_KEY_HEADERS = frozenset({b"authorization", b"x-api-key", b"api-key", _GOOGLE_HEADER})
_VALUE = itemgetter(1)
_NAME = itemgetter(0)
_COMPANIES = {"openai": "OpenAI", "anthropic": "Anthropic", "gemini": "Google"}
# Where each company serves OpenAI's format.
_OPENAI_FORMAT = {
    "anthropic": f"{ANTHROPIC.default_url}/v1",
    "gemini": f"{GOOGLE.default_url}/v1beta/openai",
}


def check_inference(request: Outgoing) -> None:
    check_path(request.path)
    if not _INFERENCE.fullmatch(f"{request.method} {request.path}"):
        raise Refusal(
            403,
            "route_not_allowed",
            "Loopfuse supplies this provider's key, so it relays inference routes only.",
        )


def without_team_keys(request: Outgoing) -> Outgoing:
    """Drops any header or query parameter that holds a team key, so that none goes upstream."""
    decoded = unquote_to_bytes(request.query) if request.query else b""
    if not WHOLE_KEY.search(b" ".join([decoded, *map(_VALUE, request.headers)])):
        return request
    headers = [pair for pair in request.headers if not WHOLE_KEY.search(pair[1])]
    query = (
        pair for pair in request.query.split("&") if not WHOLE_KEY.search(unquote_to_bytes(pair))
    )
    return replace(request, headers=headers, query="&".join(query))


def held_key(header: str, key: str) -> Signer:
    """A signer that replaces the client's key with the operator's, and allows only inference."""
    name = header.lower().encode()
    ours = (name, (f"Bearer {key}" if name == b"authorization" else key).encode())

    def sign(request: Outgoing) -> Outgoing:
        check_inference(request)
        headers = [pair for pair in request.headers if _ALLOWED_HEADERS.fullmatch(pair[0])]
        query = (p for p in request.query.split("&") if parameter_name(p) in _ALLOWED_PARAMETERS)
        return replace(request, headers=[*headers, ours], query="&".join(query))

    return sign


def without_google_keys(request: Outgoing) -> Outgoing:
    """Drops a key from where only Google's clients put one, for a host that is not Google's.

    A gateway may have a `?key=` of its own, so that goes only if it looks like Google's.
    """
    if not request.query and _GOOGLE_HEADER not in map(_NAME, request.headers):
        return request
    headers = [pair for pair in request.headers if pair[0] != _GOOGLE_HEADER]
    query = (p for p in request.query.split("&") if not _key_in(p).startswith(GOOGLE.key_prefixes))
    return replace(request, headers=headers, query="&".join(query))


def without_keys(request: Outgoing) -> Outgoing:
    """For a server that has no login, so that any key is meant for another."""
    headers = [pair for pair in request.headers if pair[0] not in _KEY_HEADERS]
    query = (pair for pair in request.query.split("&") if not _key_in(pair))
    return replace(request, headers=headers, query="&".join(query))


def no_foreign_keys(family: Family) -> Signer:
    """Keeps other providers' keys from a family's host when that is only the default upstream."""
    others = [each for each in (ANTHROPIC, GOOGLE, OPENAI) if each is not family]
    # Anthropic's keys begin like OpenAI's, so such a key may still be Anthropic's.
    others = [each for each in others if (family, each) != (ANTHROPIC, OPENAI)]
    foreign = tuple(prefix for each in others for prefix in each.key_prefixes)

    def check(request: Outgoing) -> Outgoing:
        for key in _keys(request):
            if key.startswith(foreign):
                owner = next(each for each in others if key.startswith(each.key_prefixes))
                raise _wrong_upstream(f"is one of {_COMPANIES[owner.name]}'s", family, owner)
        return request

    return check


def only_own_keys(family: Family) -> Signer:
    """Keeps the key of the user's `--upstream` from the default host of another family."""
    refuse_foreign = no_foreign_keys(family)

    def check(request: Outgoing) -> Outgoing:
        keys = _keys(request)
        if keys and not any(key.startswith(family.key_prefixes) for key in keys):
            raise _wrong_upstream(f"is not one of {_COMPANIES[family.name]}'s", family)
        return refuse_foreign(request)

    return check


def _wrong_upstream(problem: str, family: Family, owner: Family | None = None) -> Refusal:
    company = _COMPANIES[family.name]
    if owner and family is OPENAI:
        url = _OPENAI_FORMAT[owner.name]
        advice = f"To use it with OpenAI's format, start Loopfuse with --upstream {url}."
    else:
        flag = f"--{family.name}-upstream"
        advice = f"If a gateway of yours speaks {company}'s format, give it as {flag}."
    message = f"This key {problem}, so Loopfuse did not send it to {company}. {advice}"
    return Refusal(401, "wrong_upstream", message)


def _keys(request: Outgoing) -> list[bytes]:
    keys = [value.rpartition(b" ")[2] for name, value in request.headers if name in _KEY_HEADERS]
    return [*keys, *filter(None, map(_key_in, request.query.split("&")))] if request.query else keys


def _key_in(pair: str) -> bytes:
    return unquote_to_bytes(pair.partition("=")[2]) if parameter_name(pair) == "key" else b""
