"""OpenAI's Responses API."""

from proxy.dialects.openai_errors import OpenAIErrors
from proxy.dialects.protocol import Request
from proxy.dialects.responses.request import ResponsesRequest


class Responses(OpenAIErrors):
    name = "responses"
    route = "/responses"

    def read(self, body: bytes) -> Request:
        return ResponsesRequest(body)
