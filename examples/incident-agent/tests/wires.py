"""Each provider's documented wire format, as a server that refuses what the provider refuses.

A conversation has two turns: two calls at once after some signed thinking, and then a report.
"""

import base64
import json
import re
import traceback

from doubles import API

KEY = "test-key-123"
CALLS = [("c1", "describe", API), ("c2", "delete", API)]
# Its base64 differs between the standard and the URL-safe alphabet.
SIGNATURE = base64.b64encode(b"\xfb\xff\xfe signed thinking").decode()


class Wire:
    suffix = ""

    def __init__(self):
        self.requests, self.results = [], None

    def __call__(self, path, headers, body):
        self.requests.append(body)
        try:
            return 200, self.answer(path, headers, body)
        except AssertionError:
            return 400, {"error": {"code": 400, "type": "invalid_request_error", "message": traceback.format_exc()}}


class Gemini(Wire):
    model = "gemini:gemini-3-pro-preview"
    reason, too_long = "STOP", "MAX_TOKENS"

    def answer(self, path, headers, body):
        assert path == "/v1beta/models/gemini-3-pro-preview:generateContent", path
        assert headers["x-goog-api-key"] == KEY
        for tool in body["tools"]:
            for function in tool["functionDeclarations"]:
                assert "$ref" not in json.dumps(function.get("parameters"))
                assert function.get("parametersJsonSchema") or function["parameters_json_schema"]
        assert "thinkingBudget" not in json.dumps(body), "Gemini 3 takes thinkingLevel"
        parts = [{"functionCall": {"id": id, "name": name, "args": args}} for id, name, args in CALLS]
        parts[0]["thoughtSignature"] = SIGNATURE
        parts.insert(0, {"text": "Looking."})
        if len(body["contents"]) > 1:
            _, turn, results = body["contents"]
            for part in turn["parts"]:
                # Protobuf's JSON takes bytes in either alphabet.
                if "thoughtSignature" in part:
                    part["thoughtSignature"] = part["thoughtSignature"].translate(str.maketrans("-_", "+/"))
            assert turn == {"role": "model", "parts": parts}, turn
            assert results["role"] == "user"
            responses = [part["functionResponse"] for part in results["parts"]]
            assert [(each["id"], each["name"]) for each in responses] == [call[:2] for call in CALLS]
            self.results = [(*each["response"].values(), "error" in each["response"]) for each in responses]
            parts = [{"text": "Reported."}]
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": self.reason}
        return {"candidates": [candidate], "modelVersion": "gemini-3-pro-preview", "responseId": "r"}


class Anthropic(Wire):
    model = "anthropic:claude-opus-4-6"
    reason, too_long = "tool_use", "max_tokens"

    def answer(self, path, headers, body):
        assert path.partition("?")[0] == "/v1/messages", path
        # Anthropic's own SDK sends the key as a bearer token.
        assert headers["x-api-key"] == KEY or headers["authorization"] == f"Bearer {KEY}"
        assert headers["anthropic-version"] in ("2023-06-01", "2026-10-21")
        assert body["max_tokens"] > 0 and body["model"] == "claude-opus-4-6" and not body.get("stream")
        for tool in body["tools"]:
            assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"]) and tool["input_schema"]["type"] == "object"
        reason = self.reason
        content = [
            {"type": "thinking", "thinking": " Hmm.\n", "signature": SIGNATURE},
            {"type": "redacted_thinking", "data": "opaque"},
            {"type": "text", "text": "Looking."},
            *({"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in CALLS),
        ]
        if len(body["messages"]) > 1:
            _, turn, results = body["messages"]
            assert turn == {"role": "assistant", "content": content}, turn
            assert results["role"] == "user"
            blocks = results["content"]
            assert [(each["type"], each["tool_use_id"]) for each in blocks] == [("tool_result", c[0]) for c in CALLS]
            self.results = [(_text(each["content"]), each.get("is_error", False)) for each in blocks]
            content, reason = [{"type": "text", "text": "Reported."}], "end_turn"
        message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"], "content": content}
        return message | {"stop_reason": reason, "usage": {"input_tokens": 1, "output_tokens": 1}}


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def _compact(args):
    return json.dumps(args, separators=(",", ":"))


class OpenAI(Wire):
    model, suffix = "openai:local/model:8b", "/v1"
    reason, too_long = "tool_calls", "length"

    def answer(self, path, headers, body):
        assert path == "/v1/chat/completions", path
        assert headers["authorization"] == f"Bearer {KEY}" and body["model"] == "local/model:8b"
        assert all(tool["type"] == "function" and tool["function"]["parameters"] for tool in body["tools"])
        calls = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _compact(args)}}
            for id, name, args in CALLS
        ]
        # Where Gemini's compatible endpoint puts its signature.
        calls[0]["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
        reason = self.reason
        message = {"role": "assistant", "content": "Looking.", "reasoning_content": "Hmm.", "tool_calls": calls}
        if len(body["messages"]) > 2:
            _, _, turn, *results = body["messages"]
            assert turn == message, turn
            assert [(each["role"], each["tool_call_id"]) for each in results] == [("tool", c[0]) for c in CALLS]
            # The format has no flag for errors, so they come wrapped.
            self.results = [(results[0]["content"], False), (json.loads(results[1]["content"])["error"], True)]
            message, reason = {"role": "assistant", "content": "Reported."}, "stop"
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return {"id": "c", "object": "chat.completion", "created": 1, "model": body["model"], "choices": [choice]}
