"""Who is asking: the operator, a team, or nobody."""

import hashlib
import hmac
import secrets
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlencode

# Commands import `sign_in_link` at start-up, so the slow imports of `proxy.teams` are put off.
if TYPE_CHECKING:
    from proxy.teams.registry import Teams

SESSION_SECONDS = 12 * 3600

_OPERATOR = "operator"


def sign_in_link(base_url: str, admin_token: str) -> str:
    """`base_url` is the server's origin, such as `http://127.0.0.1:7070`."""
    return f"{base_url.rstrip('/')}/admin/sign-in?{urlencode({'token': admin_token})}"


@dataclass(frozen=True)
class Viewer:
    team: str | None  # the only team that it may see; None for the operator, who sees all
    form_token: str = ""  # set for a browser session, whose changes must carry it

    def may_see(self, team: str) -> bool:
        return self.team is None or self.team == team


class Access:
    """Sessions are signed and not stored, so every worker and replica honours them.

    A cookie is `holder.expiry.signature`. A team's holder is derived from its key's hash and
    looked up anew on each request, which ends the session when the key is revoked.
    """

    def __init__(self, admin_token: str, teams: "Teams") -> None:
        # Anyone could sign a session with a blank token.
        self._admin_token = admin_token.strip() or secrets.token_urlsafe()
        self._teams = teams
        # Stretched, or a team could test guesses at the admin token against its own cookie.
        secret = _bytes(self._admin_token)
        self._signing_key = hashlib.pbkdf2_hmac("sha256", secret, b"loopfuse", 100_000)
        # Ports share cookies, so each console on a host needs a name of its own.
        self.cookie_name = f"loopfuse_{self._sign('name')[:8]}"

    def by_credential(self, credential: str) -> Viewer | None:
        if self.is_admin_token(credential):
            return Viewer(None)
        team = self._teams.by_key(credential.strip())
        return Viewer(team.name) if team else None

    def is_admin_token(self, credential: str) -> bool:
        return same(credential.strip(), self._admin_token)

    def new_cookie(self, credential: str) -> str | None:
        from proxy.teams.keys import key_hash

        viewer = self.by_credential(credential)
        if viewer is None:
            return None
        holder = self._holder(key_hash(credential.strip())) if viewer.team else _OPERATOR
        claim = f"{holder}.{int(time.time()) + SESSION_SECONDS}"
        return f"{claim}.{self._sign('session', claim)}"

    def by_cookie(self, cookie: str) -> Viewer | None:
        claim, _, signature = cookie.rpartition(".")
        if not same(signature, self._sign("session", claim)):
            return None
        holder, _, expiry = claim.partition(".")
        if int(expiry) < time.time():
            return None
        form_token = self._sign("form", claim)
        if holder == _OPERATOR:
            return Viewer(None, form_token)
        for team in self._teams.all():
            if any(self._holder(hashed) == holder for hashed in team.key_hashes):
                return Viewer(team.name, form_token)
        return None

    def _holder(self, hashed_key: str) -> str:
        return self._sign("holder", hashed_key)[:32]

    def _sign(self, purpose: str, text: str = "") -> str:
        return hmac.new(self._signing_key, _bytes(f"{purpose}:{text}"), "sha256").hexdigest()


def same(given: str, expected: str) -> bool:
    """In constant time, and for any text."""
    return hmac.compare_digest(_bytes(given), _bytes(expected))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
