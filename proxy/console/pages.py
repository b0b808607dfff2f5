"""The pages, and the two changes that their forms make."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse

from proxy.console import schemas
from proxy.console.exemption import exemption_for
from proxy.console.graph_layout import draw
from proxy.console.health import health_of
from proxy.console.nudge_effect import TURNS_WATCHED
from proxy.console.policies import policies, reload_errors
from proxy.console.rendering import link_from, render
from proxy.console.sign_in import FROM_OUR_FORM
from proxy.console.timeline import TURNS_PER_PAGE, page_of, timeline
from proxy.console.visit import Visit, Visiting
from proxy.teams.team import DEFAULT

router = APIRouter(include_in_schema=False)


@router.get("/")
async def overview_page(
    request: Request, visit: Visiting, team: schemas.Text = "", period: schemas.Period = "24h"
) -> Response:
    errors = reload_errors(visit.sources.teams, visit.viewer)
    chosen = visit.team(team)
    if not await visit.has_traffic():
        return await _page(request, visit, "welcome.html", errors=errors, **_set_up(request, visit))
    return await _page(
        request,
        visit,
        "overview.html",
        overview=await visit.overview(team, period),
        team=chosen,
        period=period,
        errors=errors,
        turns_watched=TURNS_WATCHED,
    )


@router.get("/blocked")
async def blocked_page(
    request: Request, visit: Visiting, search: Annotated[schemas.Search, Query()]
) -> Response:
    page = await visit.blocked_calls(search)
    return await _page(request, visit, "blocked.html", page=page, **_filters(visit, search))


@router.get("/conversations")
async def conversations_page(
    request: Request, visit: Visiting, search: Annotated[schemas.ConversationSearch, Query()]
) -> Response:
    page = await visit.conversations(search)
    return await _page(request, visit, "conversations.html", page=page, **_filters(visit, search))


@router.get("/conversations/{conversation_id}")
async def conversation_page(
    request: Request,
    visit: Visiting,
    conversation_id: str,
    part: int | None = None,
    page: int | None = None,
    request_id: Annotated[str | None, Query(alias="request")] = None,
) -> Response:
    """Opens where that request was nudged or stopped, or else where the latest one was."""
    recording = await visit.recording(conversation_id)

    def build() -> Response:
        actions = [a for a in recording.actions if a.request_id == request_id] or recording.actions
        wanted = recording.part_of(actions[-1].request_id) if actions and part is None else part
        number = recording.chosen(wanted)
        shown = recording.part(number)
        pages = sorted({page_of(each.turn) for each in (*shown.turns, *shown.actions)}) or [0]
        choices = (page, page_of(actions[-1].turn) if actions else None, pages[0])
        current = next(choice for choice in choices if choice in pages)
        stop = recording.last_stop
        released = stop is not None and stop.since_turn <= recording.released
        return render(
            request,
            "conversation.html",
            recording=recording,
            number=number,
            part=shown,
            page=current,
            pages=pages,
            turns_per_page=TURNS_PER_PAGE,
            timeline=timeline(shown, current or 0),
            drawing=draw(recording.graph(number)),
            health=health_of(recording),
            exemption=exemption_for(recording, stop) if stop and released else None,
        )

    return await visit.work(build)


@router.get("/conversations/{conversation_id}/turns/{turn}")
async def turn_page(
    request: Request, visit: Visiting, conversation_id: str, turn: int, part: int | None = None
) -> Response:
    recording = await visit.recording(conversation_id)

    def build() -> Response:
        number, page = recording.chosen(part), page_of(turn)
        rows = timeline(recording.part(number), page).rows
        row = next((row for row in rows if row.number == turn and row.turn), None)
        if row is None:
            raise HTTPException(404, f"This conversation has no turn {turn}.")
        return render(request, "turn.html", id=conversation_id, part=number, page=page, row=row)

    return await visit.work(build)


@router.post("/conversations/{conversation_id}/release", dependencies=[FROM_OUR_FORM])
async def release(
    request: Request,
    visit: Visiting,
    conversation_id: str,
    note: Annotated[str, Form(max_length=schemas.LONGEST_NOTE)] = "",
) -> Response:
    await visit.release(conversation_id, note)
    return RedirectResponse(link_from(request)("conversations", conversation_id), 303)


@router.post("/conversations/{conversation_id}/reset", dependencies=[FROM_OUR_FORM])
async def reset(request: Request, visit: Visiting, conversation_id: str) -> Response:
    await visit.reset(conversation_id)
    return RedirectResponse(link_from(request)("conversations", conversation_id), 303)


@router.get("/policies")
async def policies_page(request: Request, visit: Visiting) -> Response:
    found = await visit.work(lambda: policies(visit.sources.teams, visit.viewer))
    return await _page(request, visit, "policies.html", policies=found)


async def _page(request: Request, visit: Visit, template: str, **values: Any) -> Response:
    return await visit.work(lambda: render(request, template, **values))


def _filters(visit: Visit, search: schemas.Search) -> dict[str, Any]:
    names = {team.name for team in visit.sources.teams.all()} | {search.team or DEFAULT}
    return {"search": search, "teams": [(n, n) for n in sorted(names) if visit.viewer.may_see(n)]}


def _set_up(request: Request, visit: Visit) -> dict[str, Any]:
    teams = visit.sources.teams
    team = teams.named(visit.viewer.team or DEFAULT)
    prefix = "" if team.name == DEFAULT else f"/t/{team.name}"
    return {
        "base_url": f"{request.url.scheme}://{request.url.netloc}{prefix}",
        "needs_key": team.needs_key or teams.operator.require_key,
    }
