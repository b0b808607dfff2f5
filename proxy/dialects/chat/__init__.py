"""OpenAI's chat completions, as OpenAI and the many servers that imitate it speak them."""

from proxy.dialects.chat.request import ChatRequest
from proxy.dialects.openai_errors import OpenAIErrors
from proxy.dialects.protocol import Request


class Chat(OpenAIErrors):
    name = "chat"
    route = "/chat/completions"

    def read(self, body: bytes) -> Request:
        return ChatRequest(body)
