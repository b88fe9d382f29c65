"""A methods paragraph, from a tow's real settings."""

from plankwatch.classify.card import ModelCard
from plankwatch.science.shift import PAPER_LAW
from plankwatch_exporters.job import Job, Row


def describe_methods(job: Job, tow: Row) -> str:
    made, settings = job.provenance, job.provenance["tows"][tow["tow"]]
    [model] = job.rows("export_models", hashes=[tow["model"]])
    card, shift = ModelCard.model_validate_json(model["card"]), made["shift"] or {}
    law = PAPER_LAW if shift.get("law") == "paper" else card.law
    named = f"the model {model['name']} (SHA-256 {model['sha256'][:12]}, {len(card.classes)} classes)"
    filters = {
        "none": "No probability filters were applied",
        "F1": "Probability filters were set for each class's best F1",
    }
    sentences = [f"Images from a Video Plankton Recorder were classified with {made['software']} and {named}."]
    if quality := card.validation:
        sentences.append(f"Its accuracy on {quality.images:,} validation images was {quality.accuracy:.1%}.")
    if groups := sorted({c["label"] for c in model["classes"] if c["label"] != c["name"]}):
        members = (f"{g} ({', '.join(c['name'] for c in model['classes'] if c['label'] == g)})" for g in groups)
        sentences.append(f"Classes were merged into {'; '.join(members)}.")
    sentences += [
        filters.get(made["filter_set"], f"Probability filters were set for {made['filter_set'][1:]}% precision") + ".",
        f"A living class counts as pure where its accepted images exceed t = {law.a:.3g}·e^({law.b:.3g}·BC)"
        + (f" for each {law.sample_size:,} images" if law.sample_size else "")
        + f", with BC the Bray-Curtis dissimilarity from the training set "
        f"on {law.bray_curtis_on} (after Plonus et al. 2021).",
        "Counts were corrected by re-estimating the class prior from the scores of the last ten minutes.",
    ]
    if sampled := job.rows("review_progress", tow=tow["tow"])[0]["sampled"]:
        sentences.append(f"A random sample of {sampled:,} images was reviewed, and corrects them further.")
    if tow["volume_m3"]:
        frames = (
            f"estimated in part from a frame rate of {settings['frame_rate_hz']} Hz"
            if tow["volume_estimated"]
            else "logged"
        )
        sentences.append(
            f"The sampled volume is {settings['frame_volume_ml']:g} mL for each frame, and frames were {frames}. "
            f"Time above {settings['surface_m']:g} m or under {settings['least_speed_m_s']:g} m/s was left out. "
            "The 95% intervals cover counting and classification error, and for a tow of three legs or more the "
            "scatter between them."
        )
    if settings["excluded"]:
        sentences.append(
            f"These periods were excluded: {', '.join(' to '.join(period) for period in settings['excluded'])} UTC."
        )
    if settings["clock_offset_s"]:
        sentences.append(f"The instrument's clock was corrected by {settings['clock_offset_s']:+g} s.")
    if tow["position_of"]:
        layback = (
            f"the vehicle's, {settings['layback_m']:g} m behind the antenna" if settings["layback_m"] else "the ship's"
        )
        sentences.append(f"Positions are {layback}.")
    if settings["field_of_view_mm"]:
        sentences.append(
            f"Sizes are apparent, for a field of {settings['field_of_view_mm']:g} mm "
            f"over {settings['frame_width_px']:,} pixels."
        )
    return " ".join([*sentences, card.notice or ""]).strip()
