"""How the routes refuse: always with a `Problem`."""

from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from ..messages import Problem


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's refusals, for the schema."""
    return {status: {"model": Problem} for status in statuses}


async def refuse_query(request: Request, error: Exception) -> Response:
    """FastAPI's own `detail` is a list."""
    assert isinstance(error, RequestValidationError)
    fault = error.errors()[0]
    return JSONResponse({"detail": f"{fault['loc'][-1]}: {fault['msg']}"}, 422)
