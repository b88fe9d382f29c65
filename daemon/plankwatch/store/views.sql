-- What users query. These need nothing but DuckDB.

CREATE VIEW verdicts AS
SELECT
    results.*,
    tow_id,
    within_tow,
    classes.name AS model_class,
    label,
    score::DOUBLE / 65535 AS probability,
    score::DOUBLE / 65535 >= least_probability AS accepted
FROM results
JOIN hour_folders USING (folder_id)
JOIN classes USING (model_id, class_index);

CREATE VIEW labels AS
SELECT label, bool_and(living) AS living, models.sha256 AS model, notice
FROM classes JOIN models USING (model_id)
GROUP BY ALL;

CREATE VIEW rois AS
SELECT
    source || '/' || within_tow || '/' || verdicts.name AS path,
    tow,
    captured_at,
    label,
    probability,
    accepted,
    NULL::DOUBLE AS depth_m,
    NULL::DOUBLE AS latitude,
    NULL::DOUBLE AS longitude,
    model_class,
    width_px,
    height_px,
    models.sha256 AS model,
    notice
FROM verdicts JOIN tow_folders USING (tow_id) JOIN models USING (model_id);

CREATE VIEW scores AS
SELECT
    source || '/' || within_tow || '/' || results.name AS path,
    tow,
    classes.name AS model_class,
    results.scores[classes.class_index + 1]::DOUBLE / 65535 AS probability,
    notice
FROM results
JOIN hour_folders USING (folder_id)
JOIN tow_folders USING (tow_id)
JOIN classes USING (model_id)
JOIN models USING (model_id);

CREATE VIEW rejects AS
SELECT source || '/' || within_tow || '/' || name AS path, reason, tow, recorded_at
FROM failures JOIN hour_folders USING (folder_id) JOIN tow_folders USING (tow_id);

CREATE VIEW tows AS
WITH spans AS (
    SELECT tow_id, count(*) AS n, min(captured_at) AS first_captured_at, max(captured_at) AS last_captured_at
    FROM results JOIN hour_folders USING (folder_id)
    GROUP BY ALL
)
SELECT
    tow, spans.n, first_captured_at, last_captured_at, bray_curtis, threshold, discarded_share,
    frame_volume_ml, source, stale, notice
FROM tow_folders
JOIN spans USING (tow_id)
LEFT JOIN (FROM shifts WHERE window_end IS NULL) USING (tow_id)
CROSS JOIN models;

CREATE VIEW shift AS
SELECT tow, window_end, n, bray_curtis, threshold, discarded_share, notice
FROM shifts JOIN tow_folders USING (tow_id) CROSS JOIN models
WHERE window_end IS NOT NULL;

-- `pure` is NULL for a class that is not living, and while the tow has too few ROIs to tell.
CREATE VIEW community AS
WITH counted AS (
    SELECT tow_id, label, count(*) AS count, count(*) FILTER (accepted) AS accepted FROM verdicts GROUP BY ALL
)
SELECT
    tow,
    label,
    coalesce(counted.count, 0) AS count,
    coalesce(counted.accepted, 0) AS accepted,
    NULL::DOUBLE AS estimate,
    NULL::DOUBLE AS estimate_low,
    NULL::DOUBLE AS estimate_high,
    CASE WHEN living THEN coalesce(counted.accepted, 0) > threshold END AS pure,
    living,
    model,
    notice
FROM (SELECT DISTINCT tow_id FROM counted)
JOIN tow_folders USING (tow_id)
CROSS JOIN labels
LEFT JOIN counted USING (tow_id, label)
LEFT JOIN (FROM shifts WHERE window_end IS NULL) USING (tow_id);

-- A minute without any ROI has no rows, because nothing shows that the camera ran. `pure` is the whole tow's.
CREATE VIEW abundance AS
WITH counted AS (
    SELECT
        tow, date_trunc('minute', captured_at) AS bin_start, label,
        count(*) AS count, count(*) FILTER (accepted) AS accepted
    FROM verdicts JOIN tow_folders USING (tow_id)
    GROUP BY ALL
)
SELECT
    community.* REPLACE (coalesce(counted.count, 0) AS count, coalesce(counted.accepted, 0) AS accepted),
    bin_start,
    NULL::DOUBLE AS volume_m3,
    NULL::DOUBLE AS per_m3,
    NULL::DOUBLE AS per_m3_low,
    NULL::DOUBLE AS per_m3_high
FROM (SELECT DISTINCT tow, bin_start FROM counted)
JOIN community USING (tow)
LEFT JOIN counted USING (tow, bin_start, label);

-- No ROI has a depth, so there are no depth bins: this view has its columns and no rows.
CREATE VIEW profile AS
SELECT *, NULL::INTEGER AS leg, NULL::DOUBLE AS depth_m, NULL::DOUBLE AS latitude, NULL::DOUBLE AS longitude
FROM abundance
WHERE false;
