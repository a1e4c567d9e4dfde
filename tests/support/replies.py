"""Bodies in each provider's shape, and a check of a request against an SDK's type."""


def check_request(body, params_type):
    import pydantic

    assert body.keys() <= params_type.__annotations__.keys()
    adapter = pydantic.TypeAdapter(params_type)
    adapter.dump_python(
        adapter.validate_python(body), mode="json", warnings=False
    )  # Lists are checked lazily.


def response(*output, status="completed", **fields):
    usage = {
        "input_tokens": 7,
        "output_tokens": 5,
        "total_tokens": 12,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    fixed = {"id": "r", "created_at": 1, "object": "response", "model": "served-model", "usage": usage}
    tools = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return {**fixed, **tools, "status": status, "output": list(output), **fields}


def said(text=None, refusal=None, **fields):
    part = {"type": "output_text", "text": text, "annotations": []}
    content = [{"type": "refusal", "refusal": refusal} if refusal else part]
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": content,
        **fields,
    }


def cut(reason, *output):
    return response(*output, status="incomplete", incomplete_details={"reason": reason})


def message(reason, *content, **fields):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    usage = {"input_tokens": 4, "cache_read_input_tokens": 3, "output_tokens": 5}
    fixed = {"id": "m", "type": "message", "role": "assistant", "model": "served-model", "usage": usage}
    return {**fixed, "content": blocks, "stop_reason": reason, **fields}


def generated(reason, *parts, **fields):
    content = (
        {"content": {"parts": [{"text": p} if isinstance(p, str) else p for p in parts]}} if parts else {}
    )
    usage = {"promptTokenCount": 7, "candidatesTokenCount": 2, "thoughtsTokenCount": 3}
    candidates = {"candidates": [{**content, "finishReason": reason}]} if reason else {}
    return {**candidates, "usageMetadata": usage, "modelVersion": "served-model", **fields}
