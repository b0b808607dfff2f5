"""The admin API. Docstrings become its OpenAPI descriptions."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from detectors.graph import mermaid
from proxy.console import health, schemas
from proxy.console.policies import policies
from proxy.console.visit import Visit, Visiting
from proxy.transcripts import messages_of

# The gate checks the credential. This only declares it.
_BEARER = HTTPBearer(auto_error=False, description="The admin token, or a team key")

router = APIRouter(prefix="/api", dependencies=[Depends(_BEARER)])


@router.get("/overview")
async def get_overview(
    visit: Visiting, team: schemas.Text | None = None, period: schemas.Period = "24h"
) -> schemas.Overview:
    """Requests, nudges and stops, what looping turns cost, and what followed the nudges."""
    return await visit.overview(team, period)


@router.get("/blocked", response_model=schemas.Page[schemas.BlockedCall])
async def list_blocked_calls(
    visit: Visiting, search: Annotated[schemas.Search, Query()]
) -> Response:
    """Newest first. With `shadow=false` these are the rows of the view `blocked_calls`."""
    page = await visit.blocked_calls(search)
    return await _large(visit, lambda: page)


@router.get("/conversations")
async def list_conversations(
    visit: Visiting, search: Annotated[schemas.ConversationSearch, Query()]
) -> schemas.Page[schemas.Listed]:
    """Latest activity first. A tool, detector, kind or shadow picks by nudges and stops."""
    return await visit.conversations(search)


@router.get("/conversations/{conversation_id}", response_model=schemas.Conversation)
async def get_conversation(visit: Visiting, conversation_id: str) -> Response:
    """Every turn, finding, nudge and stop."""
    return await _large(visit, (await visit.recording(conversation_id)).whole)


@router.get("/conversations/{conversation_id}/mermaid", response_class=PlainTextResponse)
async def get_state_graph(visit: Visiting, conversation_id: str, part: int | None = None) -> str:
    """The state graph of one part, counted from 0; by default the current one."""
    recording = await visit.recording(conversation_id)
    return await visit.work(lambda: mermaid(recording.graph(recording.chosen(part))))


@router.get("/conversations/{conversation_id}/health")
async def get_health(visit: Visiting, conversation_id: str) -> schemas.Health:
    """`stop` while a stop stands, `nudge` while the latest turns form a loop, else `pass`."""
    recording = await visit.recording(conversation_id)
    return await visit.work(lambda: health.health_of(recording))


@router.post("/conversations/{conversation_id}/release")
async def release_conversation(
    visit: Visiting, conversation_id: str, body: schemas.ReleaseRequest | None = None
) -> schemas.Release:
    """Says that the latest stop was not a loop: it is lifted, and that loop may go on."""
    return await visit.release(conversation_id, body.note if body else "")


@router.post("/conversations/{conversation_id}/reset")
async def reset_conversation(visit: Visiting, conversation_id: str) -> schemas.Reset:
    """Lifts a stop and restarts the counts. A loop that goes on is stopped again."""
    return await visit.reset(conversation_id)


@router.post("/check")
async def check_steps(visit: Visiting, body: schemas.CheckRequest) -> schemas.Check:
    """Judges a run as `loopfuse scan` would, and stores nothing."""
    judge = visit.judge(body.team, body.model)
    try:
        messages = await visit.work(lambda: messages_of(body.steps))
    except ValueError as error:
        raise HTTPException(422, f"steps: {error}") from None
    return await visit.work(lambda: health.check(judge, messages))


@router.get("/policies")
async def list_policies(visit: Visiting) -> schemas.Policies:
    """Each team's effective policy, and any reload error."""
    return await visit.work(lambda: policies(visit.sources.teams, visit.viewer))


async def _large(visit: Visit, build: Callable[[], BaseModel]) -> Response:
    """FastAPI would serialise it on the event loop."""
    body = await visit.work(lambda: build().model_dump_json().encode())
    return Response(body, media_type="application/json")
