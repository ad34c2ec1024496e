"""LangGraph's stored values as plain data. Its own serializer imports and calls whatever the data names."""

import hashlib
import json
import math
from collections.abc import Iterable
from functools import partial

import msgpack

from recovery.domain.values import MAX_DEPTH, Json, JsonObject

MAX_EXTENSION_DEPTH = 32
# A snapshot wraps each value in a few levels of its own.
VALUE_DEPTH = MAX_DEPTH - 8
_LAST_CONSTRUCTOR, _ARRAY, _DELTA_SNAPSHOT = 5, 6, 7


class Unreadable(Exception):
    """One thread cannot be read. The others in its database still can."""


class Decoder:
    """Decodes the values of one thread, and notes those that were marked secret."""

    def __init__(self) -> None:
        self.secrets: set[str] = set()
        # Every checkpoint repeats every earlier message.
        self._known: dict[tuple[int, bytes], Json] = {}

    def decode(self, kind: str | None, data: bytes | None) -> Json:
        try:
            match kind:
                case "msgpack":
                    return self._unpack(data or b"", 0)
                case "json" | None:
                    return json.loads(data or b"null", object_hook=self._json_object)
                case "null":
                    return None
                case "bytes" | "bytearray":
                    return data
        except (ValueError, TypeError, RecursionError, msgpack.UnpackException):
            raise Unreadable(f"a stored {kind or 'json'} value is damaged or nested too deeply") from None
        if kind == "pickle":
            raise Unreadable("its state is pickled, and loading a pickle would run code from the file")
        if "+" in kind:
            raise Unreadable(f"its state is encrypted ({kind}) and cannot be read without the application's key")
        raise Unreadable(f"its state is stored in an unknown encoding ({kind})")

    def _unpack(self, data: bytes, depth: int) -> Json:
        if depth > MAX_EXTENSION_DEPTH:
            raise RecursionError
        extension = partial(self._extension, depth + 1)
        return msgpack.unpackb(
            data, ext_hook=extension, object_pairs_hook=_with_text_keys, strict_map_key=False, unicode_errors="replace"
        )

    def _extension(self, depth: int, code: int, data: bytes) -> Json:
        if (code, data) not in self._known:
            self._known[code, data] = self._meaning(code, self._unpack(data, depth))
        return self._known[code, data]

    def _meaning(self, code: int, body: Json) -> Json:
        if code in (_ARRAY, _DELTA_SNAPSHOT):
            return body
        if code > _LAST_CONSTRUCTOR:
            raise Unreadable(f"its state uses an unknown extension type ({code})")
        _module, name, payload, *_ = body
        return self._instance(text(name), payload)

    def _json_object(self, value: JsonObject) -> Json:
        """Older releases wrote objects as JSON that names a constructor."""
        if value.get("lc") not in (1, 2) or value.get("type") != "constructor" or not items(value.get("id")):
            return value
        arguments = items(value.get("args"))
        payload = value.get("kwargs") or (arguments[0] if len(arguments) == 1 else arguments)
        return self._instance(text(value["id"][-1]), payload)

    def _instance(self, name: str, payload: Json) -> Json:
        match name, payload:
            case "SecretStr" | "SecretBytes", str() | bytes():
                secret = payload if isinstance(payload, str) else payload.decode(errors="replace")
                self.secrets.add(secret)
                return secret
            case "Send", [node, argument, *_]:
                return {"node": node, "arg": argument}
            case "date", [int(year), int(month), int(day)]:
                return f"{year:04}-{month:02}-{day:02}"
            case "UUID", str():
                return as_uuid(payload)
        return payload


def _with_text_keys(pairs: Iterable[tuple[Json, Json]]) -> JsonObject:
    return {key if type(key) is str else str(key): value for key, value in pairs}


def as_uuid(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}"


def as_json(value: Json, depth: int = 0) -> Json:
    """A decoded value with what JSON cannot hold put as text."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict | list) and depth >= VALUE_DEPTH:
        return "[nested too deeply]"
    if isinstance(value, dict):
        return {as_json(key): as_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item, depth + 1) for item in value]
    if isinstance(value, bytes):
        return f"[{len(value)} bytes, sha256 {hashlib.sha256(value).hexdigest()}]"
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


# State belongs to the application, so any value may have any shape.


def fields(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def items(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def text(value: Json) -> str:
    return as_json(value) if isinstance(value, str) else ""
