"""OpenAI's Responses API."""

from proxy.dialects.openai_errors import OpenAIErrors
from proxy.dialects.protocol import ANY_DEPTH, Request
from proxy.dialects.responses.request import ResponsesRequest


class Responses(OpenAIErrors):
    name = "responses"
    route = "/responses"

    def read(self, body: bytes, max_depth: int = ANY_DEPTH) -> Request:
        return ResponsesRequest(body, max_depth)
