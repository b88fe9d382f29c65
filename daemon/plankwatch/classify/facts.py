"""A model card in words and rows, for the terminal and for its page."""

from plankwatch.classify.card import ModelCard
from plankwatch.science.quality import Quality

CLASS_COLUMNS = (
    *("class", "counted_as", "living", "training", "filter"),
    *("validation", "precision", "recall", "f1", "filtered_precision", "filtered_recall"),
)


def summarise(quality: Quality) -> str:
    low, high = quality.accuracy_interval
    kept = "" if quality.filtered_precision is None else f", for a mean precision of {quality.filtered_precision:.1%}"
    return (
        f"{quality.images:,} images, accuracy {quality.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}), "
        f"macro F1 {quality.macro_f1:.3f}.\nThe filters discard {quality.discarded_share:.1%}{kept}."
    )


def facts_of(card: ModelCard) -> list[tuple[str, str]]:
    how, law, made = card.preprocessing, card.law, card.provenance
    pictures = [f"{how.side_px} px", how.fit, how.resampling]
    pictures += [f"{how.fill} fill"] * (how.fit != "stretch") + [f"middle {how.middle_share:.0%}"] * (
        how.middle_share < 1
    )
    sample = f" for {law.sample_size:,} ROIs" if law.sample_size else ""
    facts = {
        "Notice": card.notice,
        "Classes": f"{len(card.classes)}, with {sum(c.training_count for c in card.classes):,} images",
        "Merged": "; ".join(f"{new} from {', '.join(olds)}" for new, olds in card.merges.items()),
        "Pictures": ", ".join(pictures),
        "Validation": card.validation and summarise(card.validation),
        "Pure-class threshold": f"t = {law.a:.3g}·e^({law.b:.3g}·BC){sample}",
    }
    if made:
        facts |= {
            "Held out": made.split,
            "Recipe": f"{made.recipe}, {made.epochs} epochs, seed {made.seed}" if made.epochs else made.recipe,
            "Weights": made.weights,
            "Images": made.data_credit,
            "Numbers": f"{made.precision}, temperature {made.temperature:.3f}",
            "Calibrated on": made.calibrated_on,
            "Made": f"{made.created} by Plankwatch {made.plankwatch_version}, in format {card.format_version}",
            "Command": made.command,
        }
    return [(name, str(value)) for name, value in facts.items() if value]


def class_rows(card: ModelCard) -> list[list[object]]:
    """Under `CLASS_COLUMNS`. The figures of a class in a group are those of the group."""
    measured = {c.label: c for c in card.validation.classes} if card.validation else {}
    rows = []
    for c in card.classes:
        own = [c.name, c.label if c.label != c.name else "", "yes" if c.living else "no", c.training_count, c.filter]
        figures = [getattr(measured.get(c.label), name, None) for name in ("support", *CLASS_COLUMNS[6:])]
        rows.append([round(value, 3) if isinstance(value, float) else value for value in (*own, *figures)])
    return rows
