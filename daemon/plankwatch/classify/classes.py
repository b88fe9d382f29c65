"""A model's classes, and the labels under which they are counted."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

import numpy as np
from pydantic import BaseModel, Field

from plankwatch.errors import PlankwatchError


class ModelClass(BaseModel, frozen=True, extra="forbid"):
    name: str
    label: str  # the class's group, or its own name
    living: bool
    filter: float = Field(ge=0)
    training_count: int = Field(ge=0)


class Labels:
    """The classes as they are counted: a group is one label."""

    def __init__(self, classes: Sequence[ModelClass]) -> None:
        self.classes = classes
        self.names = list(dict.fromkeys(c.label for c in classes))
        self.of_class = np.array([self.names.index(c.label) for c in classes])
        self.filters = np.array([c.filter for c in classes])
        self.living = [all(c.living for c in classes if c.label == name) for name in self.names]
        self.training_counts = np.bincount(self.of_class, [c.training_count for c in classes])


def regroup(
    classes: Sequence[ModelClass], groups: Mapping[str, Sequence[str]], non_living: Collection[str] | None
) -> list[ModelClass]:
    """Add `groups` to those that the classes have, and replace the list of non-living ones unless it is None."""
    names = [c.name for c in classes]
    labels = {c.name: c.label for c in classes}
    grouped: set[str] = set()
    for group, members in groups.items():
        for name in members:
            require_class(name, names, f"The group {group!r}")
            if name in grouped:
                raise PlankwatchError(f"The class {name!r} is grouped twice. Keep it in one group.")
            grouped.add(name)
            labels[name] = group
    if clash := next((group for group in groups if group in names and group not in groups[group]), None):
        raise PlankwatchError(f"The group {clash!r} has the name of a class that is not in it. Rename the group.")
    for name in non_living or ():
        require_class(name, [*names, *labels.values()], "The list of non-living classes")

    regrouped = []
    for c in classes:
        living = c.living if non_living is None else c.name not in non_living and labels[c.name] not in non_living
        regrouped.append(c.model_copy(update={"label": labels[c.name], "living": living}))
    if mixed := {c.label for c in regrouped if c.living} & {c.label for c in regrouped if not c.living}:
        raise PlankwatchError(f"The group {min(mixed)!r} mixes living and non-living classes. Keep them apart.")
    return regrouped


def require_class(name: str, known: Sequence[str], where: str) -> None:
    if name not in known:
        close = get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The classes are: {', '.join(dict.fromkeys(known))}."
        raise PlankwatchError(f"{where} names {name!r}, which is not a class of the model. {hint}")
