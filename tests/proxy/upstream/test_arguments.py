import pytest

from proxy.errors import Refusal
from proxy.upstream.route_file import Route
from proxy.upstream.translated.arguments import allowed_arguments

LINK = "https://files.test/a"
INLINE = "data:image/png;base64,AAAA"


def allowed(dialect="chat", content="Hi", models="*", provider="bedrock", **fields):
    history = [{"role": "user", "content": content}]
    body = {"model": "m", "messages": history, "input": history, "max_tokens": 1} | fields
    return allowed_arguments(Route(models=models, provider=provider), dialect, body)


def refusal(*arguments, **fields):
    with pytest.raises(Refusal) as refused:
        allowed(*arguments, **fields)
    assert refused.value.status == 400
    return refused.value.code


def test_only_the_dialects_own_fields_pass():
    passed = allowed("responses", temperature=0, top_p=None, api_base="x", metadata={"a": 1})
    assert set(passed) == {"model", "input", "temperature"}


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": LINK}},
        {"type": "image_url", "image_url": "/etc/hostname"},
        {"type": "image_url", "image_url": {"url": f"{INLINE}{LINK}"}},
        {"type": "input_image", "image_url": "s3://bucket/a"},
        {"type": "input_file", "file_url": LINK},
        {"type": "input_file", "file_id": "file-1"},
        {"type": "file", "file": {"file_data": "gs://bucket/a"}},
        {"type": "video_url", "video_url": {"url": LINK}},
        {"type": "document", "source": {"type": "url", "url": LINK}},
        {"type": "tool_result", "content": [{"type": "image", "source": {"url": LINK}}]},
    ],
)
def test_a_link_that_litellm_would_follow_is_refused(part):
    assert refusal(content=[part]) == "unsupported_link"


@pytest.mark.parametrize(
    "part",
    [
        {"type": "text", "text": LINK, "annotations": [{"url": LINK}]},
        {"type": "image_url", "image_url": {"url": INLINE, "detail": "low"}},
        {"type": "image", "source": {"type": "base64", "data": "AAAA"}},
        {"type": "document", "source": {"type": "text", "data": LINK}},
        {"type": "search_result", "source": LINK, "file_id": None, "tools": None},
        {"type": "tool_use", "input": {"image_url": LINK, "tools": ["hammer"]}},
    ],
)
def test_a_link_that_is_only_data_passes(part):
    assert allowed(content=[part])["messages"][0]["content"] == [part]


def test_a_tools_schema_may_use_any_key():
    schema = {"properties": {"file": {"description": LINK}, "tools": {"type": "array"}}}
    tools = [{"name": "a", "input_schema": schema}, {"type": "bash_20250124", "name": "bash"}]
    assert allowed("messages", tools=tools)["tools"] == tools


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"type": "mcp", "server_url": "litellm_proxy"}]},
        {"tools": [{"type": "file_search", "vector_store_ids": ["a"]}]},
        {"tools": [{"type": "advisor_20260301", "name": "advisor", "api_base": LINK}]},
        {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]},
        {"tools": [{"googleSearch": {}}]},
        {"tools": "mcp"},
    ],
)
def test_a_tool_that_litellm_would_run_is_refused(fields):
    assert refusal("responses", **fields) == "unsupported_tool"


@pytest.mark.parametrize(
    "name",
    ["a/../b", "a?b", "a#b", "a%2fb", LINK, "arn:aws:bedrock:eu:1:m", "eu-west-1/m", "a b", "", 1],
)
def test_a_models_name_cannot_choose_an_address(name):
    assert refusal(model=name) == "invalid_model"


@pytest.mark.parametrize(
    ("models", "name", "spelled"),
    [
        ("*", "us.claude-v1:0", "bedrock/us.claude-v1:0"),
        ("*", "bedrock/m", "bedrock/m"),
        ("meta/*", "meta/llama", "bedrock/meta/llama"),
    ],
)
def test_a_models_name_gets_its_provider_once(models, name, spelled):
    assert allowed(models=models, model=name)["model"] == spelled


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": "resp_1"},
        {"conversation": {"id": "conv_1"}},
        {"input": [{"type": "item_reference", "id": "msg_1"}]},
        {"input": [{"id": "msg_1"}]},
    ],
)
def test_history_by_reference_needs_a_provider_that_keeps_it(fields):
    assert refusal("responses", **fields) == "history_not_kept"
    assert fields.items() <= allowed("responses", provider="azure", **fields).items()


def test_what_cannot_be_left_out_is_refused():
    assert refusal("responses", prompt={"id": "pmpt_1"}) == "unsupported_parameter"
    assert refusal("messages", max_tokens=None) == "invalid_request"
