"""The shift monitor and the limits of a section, in words for the bridge."""

from plankwatch.publish.health import PICTURE_FAULTS
from plankwatch.publish.messages import ShiftState

# Plonus et al. 2021 found a class's distribution in space reliable above these.
_LEAST_COUNT = 50
_LEAST_RECALL = 0.2


def describe_shift(state: ShiftState, usual_discarded_share: float | None) -> str:
    if state.picture_fault:
        return f"the pictures have changed, so no class is marked pure. {PICTURE_FAULTS[state.picture_fault]}"
    if state.bray_curtis is None or state.threshold is None or state.discarded_share is None:
        return f"too few images ({state.n:,}) to tell how far the counts can be trusted."
    likeness = (
        "much like" if state.bray_curtis < 0.25 else "somewhat unlike" if state.bray_curtis < 0.5 else "very unlike"
    )
    usual = "" if usual_discarded_share is None else f", against {usual_discarded_share:.0%} in training"
    return (
        f"the mix of plankton is {likeness} what the model learnt from (Bray-Curtis {state.bray_curtis:.2f}). "
        f"Trust the classes marked pure: each has over {int(state.threshold):,} clear images. "
        f"The model was unsure of {state.discarded_share:.0%} of the images{usual}."
    )


def doubts(count: int, recall: float | None) -> list[str]:
    """Why a class's section may not show where it really is. `recall` is from the model's validation."""
    found = ["too few animals"] if count <= _LEAST_COUNT else []
    if recall is None or recall <= _LEAST_RECALL:
        found.append("recall unknown" if recall is None else "model misses most")
    return found
