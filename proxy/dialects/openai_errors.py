"""The error body that both of OpenAI's formats use."""

from typing import Any

from msgspec.json import encode

from proxy.dialects.protocol import Family


class OpenAIErrors:
    family: Family = "openai"

    def error(
        self, status: int, code: str, message: str, details: dict[str, Any] | None = None
    ) -> bytes:
        error = {
            "message": message.encode(errors="replace").decode(),
            "type": "server_error" if status >= 500 else "invalid_request_error",
            "param": None,
            "code": code,
        }
        return encode({"error": error} | ({"loop_detected": details} if details else {}))
