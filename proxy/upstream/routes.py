"""Chooses the upstream for a request: the first route that matches its model, else the default."""

import os
import re
from fnmatch import translate
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from proxy.dialects.families import ANTHROPIC, FAMILIES, GOOGLE, OPENAI, FamilyName
from proxy.errors import SetupError
from proxy.teams.documents import BadDocument, suggestion
from proxy.upstream.address import parse_url
from proxy.upstream.credentials import (
    Signer,
    held_key,
    no_foreign_keys,
    only_own_keys,
    without_keys,
)
from proxy.upstream.protocol import Upstream
from proxy.upstream.relay import Relay
from proxy.upstream.route_file import Route, read_routes
from proxy.upstream.vertex import VertexHosts, is_vertex

_LONGEST_MODEL_NAME = 2048
# litellm takes requests only in these families' formats.
_TRANSLATED = (OPENAI.name, ANTHROPIC.name)


class _Choice(NamedTuple):
    models: re.Pattern[str]
    families: tuple[FamilyName, ...]
    upstream: Upstream


class Router:
    """Picks a request's upstream. Each `*upstream` argument is None if the user gave no URL."""

    def __init__(
        self,
        upstream: str | None,
        anthropic_upstream: str | None,
        config_dir: Path | None,
        timeout: float,
        *,
        gemini_upstream: str | None = None,
        vertex_upstream: str | None = None,
        ollama_upstream: str | None = None,
    ) -> None:
        def relay(family: FamilyName, flag: str, given: str | None, guard: Signer) -> Relay:
            """A default host was not chosen by the user, so it gets only the keys meant for it."""
            urls.append(_flag(flag, given or FAMILIES[family].default_url))
            return Relay(urls[-1], family, timeout, sign=None if given else guard)

        urls: list[URL] = []
        # An `--upstream` may be a gateway, whose key its clients of every family would send.
        guard = only_own_keys if upstream else no_foreign_keys
        self._defaults: dict[FamilyName, Upstream] = {
            "openai": relay("openai", "--upstream", upstream, no_foreign_keys(OPENAI)),
            "anthropic": relay(
                "anthropic", "--anthropic-upstream", anthropic_upstream, guard(ANTHROPIC)
            ),
            "gemini": relay("gemini", "--gemini-upstream", gemini_upstream, guard(GOOGLE)),
            "ollama": relay("ollama", "--ollama-upstream", ollama_upstream, without_keys),
        }
        self._vertex = VertexHosts(
            lambda url: Relay(
                url, "gemini", timeout, sign=None if vertex_upstream else guard(GOOGLE)
            ),
            _flag("GOOGLE_VERTEX_BASE_URL", vertex_upstream) if vertex_upstream else None,
        )
        routes = read_routes(config_dir)
        self._choices = [_choice(route, timeout) for route in routes]
        self.routes_models = bool(routes)
        # A login in a URL is used for every client, so it counts as a key that we hold.
        urls += (URL(route.url) for route in routes if route.url)
        self.holds_keys = any(choice.upstream.holds_key for choice in self._choices) or any(
            url.user or url.password for url in urls
        )

    def route(self, family: FamilyName, model: str | None, path: str = "") -> Upstream:
        """A request that names no model matches only the pattern `*`."""
        name = (model or "")[:_LONGEST_MODEL_NAME]
        for choice in self._choices:
            if family in choice.families and choice.models.match(name):
                return choice.upstream
        if family == "gemini" and is_vertex(path):
            return self._vertex.relay_for(path)
        return self._defaults[family]

    async def close(self) -> None:
        for upstream in (*self._defaults.values(), *(c.upstream for c in self._choices)):
            await upstream.close()
        await self._vertex.close()


def check_upstreams(config_dir: Path | None) -> list[str]:
    """Problems in upstreams.yaml. Missing keys are none: a check often runs without them."""
    try:
        read_routes(config_dir)
    except BadDocument as error:
        return error.problems
    return []


def unknown_providers(config_dir: Path) -> list[str]:
    """Names that litellm lacks, which a server notices only at a route's first request."""
    named = {route.provider for route in read_routes(config_dir) if route.provider}
    if not named:
        return []
    from proxy.upstream.translated import library

    known = [getattr(each, "value", each) for each in library.load().provider_list]
    return [
        f'upstreams.yaml: litellm has no provider "{name}"{suggestion(name, known)}'
        for name in sorted(named.difference(known))
    ]


def _flag(name: str, text: str) -> URL:
    try:
        return parse_url(text)
    except ValueError as error:
        raise SetupError(f"{name} {error}; give a base URL such as http://127.0.0.1:8000") from None


def _choice(route: Route, timeout: float) -> _Choice:
    models = re.compile("|".join(map(translate, route.models)), re.IGNORECASE)
    key = _key(route)
    if route.provider:
        from proxy.upstream.translated.provider import Provider

        return _Choice(models, _TRANSLATED, Provider(route, key, timeout))
    url, family = URL(route.url or ""), route.family or "openai"
    sign = held_key(route.api_key_header or _key_header(url, family), key) if key else None
    relay = Relay(url, family, timeout, sign=sign, holds_key=bool(key), priced_as=route.priced_as)
    return _Choice(models, (family,), relay)


def _key(route: Route) -> str | None:
    if route.api_key_env is None:
        return None
    key = os.environ.get(route.api_key_env, "").strip()
    if key and key.isascii() and key.isprintable():
        return key
    # A name that isn't in capitals may be a key pasted by mistake, so it is not shown.
    name = route.api_key_env if route.api_key_env.isupper() else 'that "api_key_env" names'
    problem = "holds a character that no key has" if key else "is not set"
    raise SetupError(
        f'upstreams.yaml: the route for "{route.models[0]}" takes its key from the '
        f"environment variable {name}, which {problem}"
    )


def _key_header(url: URL, family: FamilyName) -> str:
    is_azures = family == "openai" and (url.host or "").endswith(".azure.com")
    return "api-key" if is_azures else FAMILIES[family].key_header
