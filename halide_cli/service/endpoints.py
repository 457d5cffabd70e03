"""The HTTP routes.

They read their own bodies and headers, and tell the schema of them by hand. FastAPI's injection
would cost as much as the model's prediction, and would repeat a bad body in its answer.
"""

import json
import logging
import sqlite3
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote_to_bytes

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from halide_cli.service import bodies
from halide_cli.service.erasure import Eraser
from halide_cli.service.group_commit import GroupCommit
from halide_cli.service.guard import MAX_BODY_BYTES, RequestGuard
from halide_cli.service.reading import BadField
from halide_cli.service.server import ErasedRequest, OutOfTurn, PolicyServer, UnknownStudent

B = TypeVar("B", bound=bodies.Body)

_STUDENT = "/v1/students/{id:path}"
_KEY = "Idempotency-Key"
_MEANINGS = {
    404: "There is no such student.",
    409: "A choice already waits for its outcome, or none does, or another `step` does.",
    410: "This repeats a choice of a student who has since been deleted.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes.",
    422: "A field cannot be used, and nothing was changed.",
    503: "The store cannot be written, and nothing was changed.",
}
_ENDING = (404, 409, 413, 503)
_TEXT = {"type": "string", "maxLength": bodies.MAX_TEXT}
_ID_PARAMETER = {
    "in": "path",
    "name": "id",
    "required": True,
    "schema": _TEXT,
    "description": "Any text, percent-encoded as UTF-8.",
}
_KEY_PARAMETER = {
    "in": "header",
    "name": _KEY,
    "schema": _TEXT,
    "description": "A request that repeats this key gets the first one's answer, and counts once.",
}
_logger = logging.getLogger("uvicorn.error")


def create_app(server: PolicyServer, token: str | None = None) -> FastAPI:
    eraser = Eraser(server.store)
    # The interactive pages are off, as they load their scripts from another site.
    app = FastAPI(
        title="halide serve",
        version="1",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=eraser.running,
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(RequestGuard, token=token)
    _explain_errors(app)
    commits = GroupCommit(server.store)

    async def committed(job: Callable[..., str], request: Request, *body: bodies.Body) -> Response:
        return _json(await commits.submit(partial(job, _student(request), _key(request), *body)))

    @app.post(f"{_STUDENT}/choice", **_schema(bodies.Offer, [409, 410, 413, 503], bodies.Choice))
    async def choice(request: Request) -> Response:
        """Draw an action to offer. A student's first choice creates the student."""
        return await committed(server.choose, request, await _body(request, bodies.Choice))

    @app.post(f"{_STUDENT}/outcome", **_schema(bodies.Progress, _ENDING, bodies.Outcome))
    async def outcome(request: Request) -> Response:
        """Report what the student did at the waiting choice."""
        return await committed(server.report, request, await _body(request, bodies.Outcome))

    @app.post(f"{_STUDENT}/cancel", **_schema(bodies.Progress, _ENDING, bodies.Ending))
    async def cancel(request: Request) -> Response:
        """End the waiting choice, where the student did nothing."""
        body = await _body(request, bodies.Ending) if await request.body() else bodies.Ending()
        return await committed(server.cancel, request, body)

    @app.get(_STUDENT, **_schema(bodies.Standing, [404], keyed=False))
    async def standing(request: Request) -> Response:
        """The student's steps so far, and any choice that waits."""
        return _json(server.standing(_student(request)))

    @app.delete(_STUDENT, **_schema(bodies.Erased, [404, 503], keyed=False))
    async def delete(request: Request) -> Response:
        """Erase the student, and give the number of steps that went with them."""
        answer = await commits.submit(partial(server.delete, _student(request)))
        if not eraser.at_once():
            answer = json.dumps(json.loads(answer) | {"erasure": "pending"})
        return _json(answer)

    @app.get("/v1/health")
    async def health() -> bodies.Health:
        """The model's id, and how far what it has been sent is from what it was trained on."""
        return server.health()

    return app


def _student(request: Request) -> str:
    try:
        student = unquote_to_bytes(request.path_params["id"].encode("latin-1")).decode()
    except UnicodeError:
        raise BadField(("path", "id"), "Percent-encode the id as UTF-8.") from None
    if not 0 < len(student) <= bodies.MAX_TEXT:
        raise BadField(("path", "id"), f"Give an id of 1 to {bodies.MAX_TEXT:,} characters.")
    return student


def _key(request: Request) -> str:
    key = request.headers.get(_KEY, "")
    if len(key) > bodies.MAX_TEXT:
        raise BadField(("header", _KEY), f"Give a key of at most {bodies.MAX_TEXT:,} characters.")
    return key


async def _body(request: Request, kind: type[B]) -> B:
    try:
        return kind.model_validate_json(await request.body())
    except ValidationError as error:
        # A misspelt field is both unknown and missing, and the missing one names the remedy.
        first = min(error.errors(), key=lambda problem: problem["type"] != "missing")
        remedy = "" if first["loc"] else " Send one JSON object, in UTF-8."
        raise BadField(("body", *first["loc"]), f"{first['msg']}.{remedy}") from None


def _json(text: str, status: int = 200) -> Response:
    return Response(text, status, media_type="application/json")


def _schema(
    answer: type, statuses: Iterable[int], body: type[B] | None = None, *, keyed: bool = True
) -> dict[str, Any]:
    """The arguments that describe one of a student's routes to OpenAPI."""
    responses = {
        status: {
            "model": bodies.Invalid if status == 422 else bodies.Problem,
            "description": _MEANINGS[status],
        }
        for status in sorted({*statuses, 422})
    }
    request: dict[str, Any] = {"parameters": [_ID_PARAMETER, *([_KEY_PARAMETER] if keyed else [])]}
    if body:
        content = {"application/json": {"schema": body.model_json_schema()}}
        request["requestBody"] = {"required": body is not bodies.Ending, "content": content}
    return {"response_model": answer, "responses": responses, "openapi_extra": request}


def _explain_errors(app: FastAPI) -> None:
    @app.exception_handler(BadField)
    async def bad_field(_: Request, error: BadField) -> Response:
        fault = bodies.Fault(loc=list(error.place), msg=str(error))
        return _json(bodies.Invalid(detail=[fault]).model_dump_json(), 422)

    @app.exception_handler(UnknownStudent)
    async def unknown(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 404)

    @app.exception_handler(OutOfTurn)
    async def out_of_turn(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 409)

    @app.exception_handler(ErasedRequest)
    async def erased(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 410)

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, error: Exception) -> Response:
        return Response(status_code=400)  # nobody reads it, but no traceback is printed

    @app.exception_handler(sqlite3.DatabaseError)
    async def unavailable(_: Request, error: Exception) -> Response:
        detail = f"The store cannot be used: {error}. Check its disk, then repeat the request."
        _logger.error(detail)
        return JSONResponse({"detail": detail}, 503, {"Retry-After": "1"})
