"""A chat completions server on loopback: OpenAI's API, other services' departures, and faults."""

import base64
import json
import math
import re
import threading
from collections import deque
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

SURENESS = 0.8


def error(status, message="no", headers=None, **fields):
    """A fault: an error status, for which nothing is billed."""
    body = {"error": {"message": message, "type": "invalid_request_error", **fields}}
    return {"status": status, "body": json.dumps(body), "headers": headers or {}}


def item_of(request):
    """The user's message: an item as JSON, or `image` and the bytes of one."""
    content = request["messages"][1]["content"]
    if isinstance(content, str):
        return json.loads(content)
    [part] = content
    header, data = part[part["type"]]["url"].split(",")
    assert (part["type"], header) == ("image_url", "data:image/jpeg;base64")
    return {"image": base64.b64decode(data)}


def _tokens_in(content):
    return len(content.split()) if isinstance(content, str) else 765


def said(content, finish_reason="stop", refusal=None):
    """A fault: a billed completion with this content."""
    return {"content": content, "finish_reason": finish_reason, "refusal": refusal}


def moderated():
    """OpenRouter's answer to one flagged input."""
    metadata = {"reasons": ["harassment"], "flagged_input": "temperature", "provider_name": "x"}
    return error(403, "This model requires moderation", code=403, metadata=metadata)


def late_error(code, message, usage=None):
    """OpenRouter's 200 for an error after the model began: bare, or in a billed choice."""
    found = {"error": {"code": code, "message": message}}
    if usage is None:
        return {"body": json.dumps(found)}
    choice = found | {"finish_reason": "error", "message": {"content": ""}}
    counts = dict(zip(("prompt_tokens", "completion_tokens"), usage, strict=True))
    return {"body": json.dumps({"choices": [choice], "usage": counts}), "billed": usage}


def openai_reasoning(request):
    """What OpenAI's reasoning models refuse."""
    if "max_tokens" in request:
        message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        return error(400, message, param="max_tokens", code="unsupported_parameter")
    if request.get("temperature", 1) != 1:
        return error(400, "Unsupported value", param="temperature", code="unsupported_value")
    if request.get("logprobs"):
        return error(403, "You are not allowed to request logprobs from this model", param=None)
    return None


def gemini(request):
    """Gemini's errors are lists."""
    if "logprobs" not in request:
        return None
    message = 'Invalid JSON payload received. Unknown name "logprobs": Cannot find field.'
    found = {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}
    return {"status": 400, "body": json.dumps([{"error": found}])}


def deepseek(request):
    """DeepSeek has a JSON mode, but takes no schema."""
    if request.get("response_format", {}).get("type") != "json_schema":
        return None
    return error(400, "This response_format type is unavailable now", param=None)


def strict(schema):
    """Whether a schema keeps to the rules of OpenAI's strict mode."""
    if schema["type"] == "array":
        return strict(schema["items"])
    if schema["type"] != "object":
        values = schema.get("enum", [])
        return len(values) <= 250 or (len(values) <= 1000 and len("".join(values)) <= 15_000)
    closed = schema["additionalProperties"] is False
    whole = schema["required"] == list(schema["properties"])
    return closed and whole and all(map(strict, schema["properties"].values()))


class MockServer(ThreadingHTTPServer):
    """`reply` turns an item into JSON values. Each of `faults` replaces one call's behaviour."""

    daemon_threads = True
    refuses = None
    """A function from a request to an error or `None`, such as `gemini`."""
    reasoning = None
    """An iterator over the tokens that each call spends on reasoning."""
    limits_reasoning = True
    """As OpenAI. xAI's reasoning is outside the limit, and outside `completion_tokens`."""
    context = None
    """As Ollama, which silently drops the start of a prompt that is longer than this."""
    writes_cache = False
    """Whether prompts are written to a cache, at 1.25 times the rate."""
    per_minute = None
    """The calls that are allowed in a minute. Time passes only by `waits`."""
    api_version = None
    """As Azure, which wants this in the query and the key in a header of its own."""

    def __init__(self, reply):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reply, self.faults, self.refused_fields = reply, deque(), []
        self.requests, self.headers, self.billed = [], [], []
        self.waits, self.minutes = [], []
        self.flying = self.most_flying = 0
        self.lock, self.hanging = threading.Lock(), threading.Semaphore(0)
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *details):
        self.released.set()
        self.shutdown()
        super().__exit__(*details)

    def handle_error(self, *_):
        """A client that has given up is no fault of the server's."""

    @property
    def items(self):
        return [item_of(request) for request in self.requests]

    @property
    def bill(self):
        """What it charges, at 100 and 400 for a million tokens."""
        rate = 125 if self.writes_cache else 100
        return sum(Fraction(rate * sent + 400 * written, 10**6) for sent, written in self.billed)

    def completion(self, request, fault):
        content = (
            fault["content"] if "content" in fault else json.dumps(self.reply(item_of(request)))
        )
        tokens = re.findall(r"\w+|\W+", str(content or ""))
        sent = sum(_tokens_in(message["content"]) for message in request["messages"]) + 7
        sent = min(sent, self.context or sent)
        thought = next(self.reasoning) if self.reasoning else 0
        limit = request.get("max_tokens") or request["max_completion_tokens"]
        if self.limits_reasoning and thought and thought + len(tokens) > limit:
            thought = min(thought, limit)
            tokens = tokens[: limit - thought]
            content, fault = "".join(tokens), fault | {"finish_reason": "length"}
        usage = {
            "prompt_tokens": sent,
            "completion_tokens": len(tokens) + thought * self.limits_reasoning,
            "total_tokens": sent + len(tokens) + thought,
            "completion_tokens_details": {"reasoning_tokens": thought},
            "prompt_tokens_details": {"cache_write_tokens": sent * self.writes_cache},
        }
        self.billed.append((sent, len(tokens) + thought))
        probabilities = [
            {"token": token, "bytes": list(token.encode()), "top_logprobs": []}
            | {"logprob": math.log(SURENESS) if token.isalnum() else 0.0}
            for token in tokens
        ]
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": content, "refusal": fault.get("refusal")},
            "finish_reason": fault.get("finish_reason", "stop"),
            "logprobs": {"content": probabilities, "refusal": None}
            if request.get("logprobs")
            else None,
        }
        body = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "choices": [choice]}
        body |= {"system_fingerprint": "fp_ollama"} if self.context else {}
        return json.dumps(body | {"model": request["model"], "usage": fault.get("usage", usage)})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.headers.append(self.headers)
            server.flying += 1
            server.most_flying = max(server.most_flying, server.flying)
            fault = self._invalid(request) or (server.faults.popleft() if server.faults else {})
            body = fault["body"] if "body" in fault else server.completion(request, fault)
            server.billed += [fault["billed"]] if "billed" in fault else []
        if fault.get("hang"):
            server.hanging.release()
            server.released.wait(60)
        if "barrier" in fault:
            fault["barrier"].wait(30)
        with server.lock:
            server.flying -= 1
        if not fault.get("drop"):
            self.send_response(fault.get("status", 200))
            headers = {"Content-Type": "application/json", "Content-Length": len(body.encode())}
            for name, value in (headers | fault.get("headers", {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body.encode())

    def _invalid(self, request):
        server, url = self.server, urlsplit(self.path)
        query = f"api-version={server.api_version}" if server.api_version else ""
        if (url.path, url.query) != ("/v1/chat/completions", query):
            return error(404, "no such route")
        if server.api_version and not self.headers["api-key"]:
            return error(401, "Access denied")
        if server.refuses and (refusal := server.refuses(request)):
            return refusal
        schema = request.get("response_format", {}).get("json_schema")
        if schema and not strict(schema["schema"]):
            return error(400, "invalid schema", param="response_format")
        if server.per_minute:
            minute = sum(server.waits) // 60
            if server.minutes.count(minute) >= server.per_minute:
                return error(429, "Rate limit reached", code="rate_limit_exceeded")
            server.minutes.append(minute)
        for name in self.server.refused_fields:
            if name in request:
                return error(
                    400, f"{name} is unsupported", param=name, code="unsupported_parameter"
                )
        return None
