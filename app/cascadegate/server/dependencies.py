"""What FastAPI endpoints ask for."""

from typing import Annotated

from fastapi import Depends, Request

from cascadegate.cascade.caller import Caller
from cascadegate.cascade.cascade import Cascade


async def _cascade(request: Request) -> Cascade:
    cascade: Cascade = request.app.state.cascade
    return cascade


async def _caller(request: Request) -> Caller:
    caller = Caller(dict(request.scope["headers"]))
    request.app.state.guard.check_caller(caller)
    return caller


async def require_admin(request: Request) -> None:
    request.app.state.guard.check_admin(Caller(dict(request.scope["headers"])))


TheCascade = Annotated[Cascade, Depends(_cascade)]
KnownCaller = Annotated[Caller, Depends(_caller)]
