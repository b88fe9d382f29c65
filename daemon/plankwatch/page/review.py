"""What the review page can ask and enter."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints
from starlette.exceptions import HTTPException

from plankwatch.classify.classes import Labels
from plankwatch.page.plots import Json
from plankwatch.read.sheets import tidy
from plankwatch.store.reviews import SCREEN, Decision, Purpose, Reviews

Id = Annotated[int, Field(ge=0, lt=2**31)]
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60, pattern=r"^\P{Cc}+$")]


class Screen(BaseModel, extra="forbid"):
    tow: str
    purpose: Purpose
    label: str = ""
    group: Id = 0


class _Decided(BaseModel, extra="forbid"):
    folder_id: Id
    name: str
    label: _Name | None


class Decisions(BaseModel, extra="forbid"):
    tow: str
    purpose: Purpose
    asked: str | None = None
    reviewer: _Name
    rois: list[_Decided] = Field(min_length=1, max_length=SCREEN)


class Undoing(BaseModel, extra="forbid"):
    batch: Id


@dataclass
class ReviewApi:
    reviews: Reviews
    labels: Labels

    def screen(self, screen: Screen) -> Json:
        sizes: list[int] = []
        if screen.purpose == "targeted":
            rois = self.reviews.candidates(screen.tow, self._known(screen.label or self.labels.names[0]))
        elif screen.purpose == "random":
            rois = self.reviews.next_of_sample(screen.tow)
        else:
            groups = self.reviews.groups(screen.tow)
            sizes, rois = (
                [len(group) for group in groups],
                groups[screen.group % len(groups)][:SCREEN] if groups else [],
            )
        return self.reviews.progress(screen.tow) | {"rois": rois, "groups": sizes, "labels": self.labels.names}

    def decide(self, form: Decisions) -> None:
        """A name that differs from a known one only in its letter case is that one."""
        asked = self._known(form.asked) if form.purpose == "targeted" else None
        spelling = {n.casefold(): n for n in (*self.reviews.progress(form.tow)["names"], *self.labels.names)}
        names = [roi.label and tidy(roi.label) for roi in form.rois]
        names = [
            name and (name if name in self.labels.names else spelling.setdefault(name.casefold(), name))
            for name in names
        ]
        rois = [Decision(roi.folder_id, roi.name, name) for roi, name in zip(form.rois, names, strict=True)]
        self.reviews.decide(form.tow, form.purpose, asked, form.reviewer, rois)

    def undo(self, form: Undoing) -> None:
        self.reviews.undo(form.batch)

    def _known(self, label: str | None) -> str:
        if label is None or label not in self.labels.names:
            raise HTTPException(404, "There is no such class.")
        return label
