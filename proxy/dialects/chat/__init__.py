"""OpenAI's chat completions, as OpenAI and the many servers that imitate it speak them."""

from proxy.dialects.chat.request import ChatRequest
from proxy.dialects.openai_errors import OpenAIErrors
from proxy.dialects.protocol import ANY_DEPTH, Request


class Chat(OpenAIErrors):
    name = "chat"
    route = "/chat/completions"

    def read(self, body: bytes, max_depth: int = ANY_DEPTH) -> Request:
        return ChatRequest(body, max_depth)
