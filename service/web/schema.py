"""The OpenAPI schema, with what FastAPI cannot see for itself: the stream and the live settings."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from evlive.models.settings import PipelineSettings

from ..messages import StreamMessage
from ..settings import FIXED_KEYS
from .stream import StreamQuery

_REFERENCE = "#/components/schemas/{model}"


def describe(app: FastAPI) -> dict[str, Any]:
    """The document that /openapi.json serves."""
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    messages = TypeAdapter(StreamMessage).json_schema(ref_template=_REFERENCE, mode="serialization")
    settings = _live_settings()
    document["components"]["schemas"] |= {
        **messages.pop("$defs"),
        **settings.pop("$defs"),
        "StreamMessage": messages,
        "LiveSettings": settings,
    }
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}, {}]
    query = StreamQuery.model_json_schema()["properties"]
    content = {"application/json": {"schema": {"$ref": _REFERENCE.format(model="StreamMessage")}}}
    document["paths"]["/stream"] = {
        "get": {
            "summary": "Stream",
            "description": "A WebSocket. Clients should ignore fields and types that they do not know.",
            "parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in query.items()],
            "responses": {
                "101": {"description": "The messages that follow the handshake.", "content": content},
                "426": {"description": "The request was not a WebSocket handshake."},
            },
        }
    }
    return document


def _live_settings() -> dict[str, Any]:
    schema = PipelineSettings.model_json_schema(ref_template=_REFERENCE)
    for key in FIXED_KEYS:
        *tables, name = key.split(".")
        table = schema
        for each in tables:
            table = (
                next(iter(table["patternProperties"].values())) if each == "*" else table["properties"][each]
            )
            table = schema["$defs"][table["$ref"].rpartition("/")[2]] if "$ref" in table else table
        table["properties"].pop(name, None)
        table["required"] = [each for each in table.get("required", []) if each != name]
    return schema
