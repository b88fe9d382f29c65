"""What the page can ask and enter. No request carries SQL or a path."""

from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, Protocol

import anyio
from pydantic import BaseModel, Field, StringConstraints, ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from plankwatch.autodeck import clock
from plankwatch.classify.calibration import recalls
from plankwatch.classify.card import ModelCard
from plankwatch.classify.classes import Labels
from plankwatch.errors import DatabaseError, PlankwatchError, UnusableImageError
from plankwatch.page.plots import Choice, Json, Plots
from plankwatch.page.review import Decisions, Id, ReviewApi, Screen, Undoing
from plankwatch.page.thumbnails import thumbnail
from plankwatch.page.wording import describe_shift, doubts
from plankwatch.publish.messages import ConcentrationMessage, ShiftMessage, StatusMessage
from plankwatch.store import fixed
from plankwatch.store.database import Database
from plankwatch.store.entries import Entries, NoteKind
from plankwatch.store.ledger import Ledger

_Depth = Annotated[int, Field(ge=-20, le=11_000)]
_THUMBNAIL_PATIENCE_S = 2.0  # A share that hangs must not use up the browser's connections.


class Bulletin(Protocol):
    """The daemon's present state."""

    concentration: ConcentrationMessage | None

    def status(self) -> StatusMessage: ...

    def shift_of(self, tow: str) -> ShiftMessage | None: ...


class _View(BaseModel, extra="forbid"):
    tow: str
    label: str | None = None
    span_s: int | None = Field(None, ge=1, le=10**7)
    top_m: _Depth | None = None
    bottom_m: _Depth | None = None


class _Roi(BaseModel, extra="forbid"):
    folder: Id
    name: str


class _Note(BaseModel, extra="forbid"):
    tow: str
    kind: NoteKind = "note"
    text: Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] = ""
    at_ms: int | None = None


class _Withdrawal(BaseModel, extra="forbid"):
    note_id: Id


class _Level(BaseModel, extra="forbid", allow_inf_nan=False):
    label: str
    per_m3: float | None = Field(gt=0)


@dataclass
class Api:
    root: Path
    database: Database
    ledger: Ledger
    entries: Entries
    plots: Plots
    review: ReviewApi
    bulletin: Bulletin
    card: ModelCard
    labels: Labels
    caption: str

    def __post_init__(self) -> None:
        self._recalls = recalls(self.card, self.labels)

    def app(self, free_token: str | None) -> Starlette:
        """`free_token` is given to whoever loads the page."""
        thumbnails = lru_cache(1000)(partial(thumbnail, self.database, self.root))
        readers = anyio.CapacityLimiter(2)

        async def state(_: Request) -> Response:
            return _json(self._state() | {"token": free_token})

        def tow(request: Request) -> Response:
            return _json(self._tow(_View.model_validate(dict(request.query_params))))

        def review(request: Request) -> Response:
            self._tow_id((screen := Screen.model_validate(dict(request.query_params))).tow)
            return _json(self.review.screen(screen))

        async def picture(request: Request) -> Response:
            roi = _Roi.model_validate(dict(request.query_params))
            with anyio.move_on_after(_THUMBNAIL_PATIENCE_S):
                read = partial(thumbnails, roi.folder, roi.name)
                jpeg = await anyio.to_thread.run_sync(read, abandon_on_cancel=True, limiter=readers)
                return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})
            raise HTTPException(504, "The share does not answer.")

        def entry(path: str, form: type[BaseModel], enter: Any) -> Route:
            async def post(request: Request) -> Response:
                await anyio.to_thread.run_sync(enter, form.model_validate_json(await request.body()))
                return Response(status_code=204)

            return Route(path, post, methods=["POST"])

        routes = [
            Route("/api/state", state),
            Route("/api/tow", tow),
            Route("/api/review", review),
            Route("/api/thumbnail", picture),
            Route("/api/unlock", lambda _: Response(status_code=204), methods=["POST"]),
            entry("/api/note", _Note, self._add_note),
            entry("/api/withdraw", _Withdrawal, self._withdraw),
            entry("/api/alert", _Level, self._set_level),
            entry("/api/decide", Decisions, self.review.decide),
            entry("/api/undo", Undoing, self.review.undo),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ]
        handlers: dict[Any, Any] = {ValidationError: _invalid, UnusableImageError: _missing, DatabaseError: _paused}
        return Starlette(routes=routes, exception_handlers=handlers | {PlankwatchError: _refused})

    def _state(self) -> Json:
        spans_ms = dict(self.database.outdated.spans_ms)
        newest_first = sorted(spans_ms.items(), key=lambda pair: -pair[1][1])
        return {
            "status": self.bulletin.status(),
            "caption": self.caption,
            "recent": self.bulletin.concentration,
            "levels": self.entries.levels,
            "tows": [{"tow": self.ledger.tows[tow_id].name, "first_ms": span[0]} for tow_id, span in newest_first],
        }

    def _tow(self, view: _View) -> Json:
        choice = Choice(self._tow_id(view.tow), view.tow, view.span_s)
        depths_m = None if view.top_m is None or view.bottom_m is None else (view.top_m, view.bottom_m)
        if depths_m and depths_m[0] >= depths_m[1]:
            raise HTTPException(422, "The depth range must run from a smaller depth to a greater one.")
        overview = dict(self.plots.overview(choice))
        shift = self.bulletin.shift_of(view.tow)
        states = {"window": shift, "tow": shift.whole_tow} if shift else {}
        pure = {key: {c.label: c.pure for c in state.classes} for key, state in states.items()}
        measured = {row["label"]: row for row in overview["classes"]}
        classes = []
        for name, living in zip(self.labels.names, self.labels.living, strict=True):
            row = measured.get(name, {"label": name, "count": 0})
            trust = {"living": living, "pure": {key: pure[key][name] for key in pure}}
            classes.append(row | trust | {"doubts": doubts(row["count"], self._recalls[name])})
        classes.sort(key=lambda row: (not row["count"], not row["living"], -row["count"]))
        label = view.label if view.label in self.labels.names else classes[0]["label"]

        rois = overview.pop("newest_rois")
        newest = {roi["label"]: roi for roi in reversed(rois)}
        usual = self.card.validation.discarded_share if self.card.validation else None
        with self.database.snapshot() as sql:
            notes = fixed.rows(sql, "notes", tow=view.tow)
        return overview | {
            "tow": view.tow,
            "classes": [row | {"newest": newest.get(row["label"])} for row in classes],
            "chosen": self.plots.of_class(choice, overview, label, depths_m),
            "gallery": [roi for roi in rois if roi["label"] == label][:12],
            "shift": {key: describe_shift(state, usual) for key, state in states.items()},
            "window_s": shift and shift.window_s,
            "notes": notes,
        }

    def _tow_id(self, name: str) -> int:
        for tow in list(self.ledger.tows.values()):
            if tow.name == name and tow.tow_id in self.database.outdated.spans_ms:
                return tow.tow_id
        raise HTTPException(404, "There is no such tow.")

    def _add_note(self, note: _Note) -> None:
        """Without a time, a note is for now, or for the end of a tow that is not under way."""
        first_ms, last_ms = self.database.outdated.spans_ms[self._tow_id(note.tow)]
        now_ms = clock.now_ms()
        at_ms = note.at_ms or (now_ms if abs(now_ms - last_ms) <= clock.TOLERANCE_MS else last_ms)
        if not first_ms - 6 * clock.TOLERANCE_MS <= at_ms <= last_ms + 6 * clock.TOLERANCE_MS:
            raise HTTPException(422, "That time is not within an hour of the tow.")
        if note.kind == "note" and not note.text:
            raise HTTPException(422, "Write the note first.")
        self.entries.add_note(note.tow, at_ms, note.kind, note.text)

    def _withdraw(self, withdrawal: _Withdrawal) -> None:
        if not self.entries.withdraw_note(withdrawal.note_id):
            raise HTTPException(404, "There is no such note.")

    def _set_level(self, level: _Level) -> None:
        if level.label not in self.labels.names:
            raise HTTPException(404, "There is no such class.")
        self.entries.set_level(level.label, level.per_m3)


def _json(value: Json) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), media_type="application/json")


def _invalid(_: Request, error: Exception) -> Response:
    assert isinstance(error, ValidationError)
    problems = (
        f"{'.'.join(map(str, problem['loc'])) or 'The request'}: {problem['msg']}." for problem in error.errors()
    )
    return PlainTextResponse(" ".join(problems), 422)


def _missing(_: Request, error: Exception) -> Response:
    return PlainTextResponse(f"This ROI cannot be shown: {error}.", 404)


def _paused(_: Request, __: Exception) -> Response:
    return PlainTextResponse("The database is closed for now, so nothing can be shown or saved. Try again.", 503)


def _refused(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 422)
