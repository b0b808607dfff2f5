"""Anthropic's Messages API."""

from typing import Any

from msgspec.json import encode

from proxy.dialects.messages.request import THREAD_NOT_FOUND, MessagesRequest
from proxy.dialects.protocol import ANY_DEPTH, Family, Request

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


class Messages:
    name = "messages"
    family: Family = "anthropic"
    route = "/messages"

    def read(self, body: bytes, max_depth: int = ANY_DEPTH) -> Request:
        return MessagesRequest(body, max_depth)

    def error(
        self, status: int, code: str, message: str, details: dict[str, Any] | None = None
    ) -> bytes:
        usual = "api_error" if status >= 500 else "invalid_request_error"
        error: dict[str, Any] = {
            "type": _ERROR_TYPES.get(status, usual),
            "message": message.encode(errors="replace").decode(),
            "code": code,
        }
        if code == THREAD_NOT_FOUND:
            error["details"] = {"error_code": code}
        found = {"loop_detected": details} if details else {}
        return encode({"type": "error", "error": error, **found})
