"""Provider families. The dialects of one family share a host, a kind of key and an error format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from proxy.dialects import error_bodies
from proxy.dialects.protocol import Placement
from proxy.errors import Refusal

FamilyName = Literal["openai", "anthropic", "gemini", "ollama", "bedrock"]

# Google's clients may put their key in `?key=`. It is listed among the headers under this name,
# which no real header can have.
QUERY_KEY = b"?key"
# The path of a method of one of Google's models, up to the method's name.
GOOGLE_MODEL = (
    r"/v1(?:alpha|beta1?)?(?:/projects/[^/]+/locations/[^/]+)?(?:/publishers/[^/]+)?"
    r"/(?:models|tunedModels|endpoints)/(?P<model>.+)(?::|%3[aA])"
)

_OPENAI_OR_ANTHROPIC = re.compile(
    r"/v1/(?:chat|completions|responses|messages|embeddings|moderations|images|audio)(?:/|$)"
    r"|(?:/v1)?/openai/"
)
_GOOGLE_ONLY = re.compile(
    r"/(?:v1alpha|v1beta1?|upload|download)(?:/|$)"
    r"|/v1/(?:projects/[^/]+/locations|publishers|tunedModels|cachedContents)(?:/|$)"
    # A colon alone proves nothing, as it is also in names such as `llama3:latest`.
    r"|/v1/models/.+(?::|%3[aA])(?:\w+Contents?|countTokens|predict\w*)$"
)


@dataclass(frozen=True, kw_only=True)
class Family:
    name: FamilyName
    default_url: str
    prefixes: tuple[str, ...]  # its paths start with one of these
    placement: Placement  # where a nudge goes, unless the policy says otherwise
    error: error_bodies.Writer
    key_prefixes: tuple[bytes, ...] = ()  # a key that starts with one of these is this family's
    key_header: str = "authorization"
    model_path: re.Pattern[str] | None = None  # finds the `model` in a path that names it
    refused: re.Pattern[str] | None = None  # matches the `METHOD /path` that is never relayed
    refusal: tuple[int, str] = (403, "")  # the status and the message for those

    def model_in(self, path: str) -> str | None:
        found = self.model_path.match(path) if self.model_path else None
        return unquote(found["model"]) if found else None

    def check_route(self, method: str, path: str) -> None:
        if self.refused and self.refused.match(f"{method} {path}"):
            raise Refusal(self.refusal[0], "route_not_allowed", self.refusal[1])


OPENAI = Family(
    name="openai",
    default_url="https://api.openai.com/v1",
    prefixes=("/v1", "/openai"),
    placement="system",
    error=error_bodies.openai,
    key_prefixes=(b"sk-",),
)
ANTHROPIC = Family(
    name="anthropic",
    default_url="https://api.anthropic.com",
    prefixes=("/v1",),
    placement="user",
    error=error_bodies.anthropic,
    key_prefixes=(b"sk-ant-",),
    key_header="x-api-key",
)
GOOGLE = Family(
    name="gemini",
    default_url="https://generativelanguage.googleapis.com",
    prefixes=("/v1", "/v1alpha", "/v1beta", "/v1beta1", "/upload", "/download"),
    placement="user",
    error=error_bodies.google,
    key_prefixes=(b"AIza", b"AQ.", b"ya29."),
    key_header="x-goog-api-key",
    model_path=re.compile(GOOGLE_MODEL),
)
OLLAMA = Family(
    name="ollama",
    default_url="http://127.0.0.1:11434",
    prefixes=("/api",),
    placement="user",  # Some chat templates reject a late system message, or move it to the top.
    error=error_bodies.ollama,
    refused=re.compile(
        r"(?!(?:POST /api/(?:chat|generate|embed|embeddings|show)/?"
        r"|(?:GET|HEAD) /(?:api/(?:tags|ps|version)/?)?)\Z)"
    ),
    refusal=(
        403,
        "Loopfuse relays only Ollama's routes that use or list models, since Ollama has no login. "
        "To pull or change a model, point OLLAMA_HOST at Ollama itself.",
    ),
)
BEDROCK = Family(
    name="bedrock",
    default_url="",
    prefixes=("/model",),
    placement="user",
    error=error_bodies.aws,
    refused=re.compile(""),
    refusal=(
        400,
        "Loopfuse can't relay Bedrock's own API, since AWS's signature covers the host and the "
        'body. Add a litellm route to upstreams.yaml, such as {models: "*", provider: bedrock}, '
        "and call the model with an OpenAI or Anthropic client. See docs/providers.md.",
    ),
)

FAMILIES = {family.name: family for family in (OPENAI, ANTHROPIC, GOOGLE, OLLAMA, BEDROCK)}


def family_for(path: str, headers: Mapping[bytes, bytes]) -> Family:
    """The path decides, except that three families have routes such as `/v1/models`.

    A request with no sign of another family is OpenAI's, whose format most servers imitate.
    """
    if not _OPENAI_OR_ANTHROPIC.match(path):
        if path == "/" or path.startswith(OLLAMA.prefixes):
            return OLLAMA
        if path.startswith(BEDROCK.prefixes) or _is_bedrocks_under_v1(path, headers):
            return BEDROCK
        if _GOOGLE_ONLY.match(path) or _has_googles_headers(headers):
            return GOOGLE
    if b"anthropic-version" in headers or path.startswith("/v1/messages"):
        return ANTHROPIC
    return OPENAI


def means_ollama(headers: Mapping[bytes, bytes], has_own_upstream: bool) -> bool:
    """Whether a request for `/` asks if Ollama is up.

    Ollama's own clients do. If the user gave `--ollama-upstream`, so does any but a browser.
    """
    may_ask = has_own_upstream and b"text/html" not in headers.get(b"accept", b"")
    return may_ask or b"ollama" in headers.get(b"user-agent", b"")


def _has_googles_headers(headers: Mapping[bytes, bytes]) -> bool:
    has_key = b"x-goog-api-key" in headers or QUERY_KEY in headers
    has_another_key = any(name in headers for name in (b"authorization", b"x-api-key", b"api-key"))
    return b"x-goog-api-client" in headers or (has_key and not has_another_key)


def _is_bedrocks_under_v1(path: str, headers: Mapping[bytes, bytes]) -> bool:
    return path.startswith("/v1/model/") and headers.get(b"authorization", b"").startswith(b"AWS4-")
