-- What users query. These need nothing but DuckDB.

-- A choice that is NULL leaves nothing out.
CREATE OR REPLACE MACRO wanted(tow, chosen) AS chosen::VARCHAR IS NULL OR tow = chosen::VARCHAR;
CREATE OR REPLACE MACRO listed(label, chosen) AS chosen::VARCHAR[] IS NULL OR list_contains(chosen::VARCHAR[], label);
CREATE OR REPLACE MACRO during(moment, since, until) AS
(since::TIMESTAMP IS NULL OR moment >= since::TIMESTAMP) AND (until::TIMESTAMP IS NULL OR moment < until::TIMESTAMP);

-- Choosing `results` by folder lets DuckDB skip those of other tows unread.
CREATE OR REPLACE MACRO folders_of(chosen) AS TABLE
SELECT folder_id FROM hour_folders JOIN tow_folders USING (tow_id) WHERE wanted(tow, chosen);

CREATE OR REPLACE VIEW verdicts AS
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

-- A tow with no ROIs yet goes by the newest model.
CREATE OR REPLACE VIEW tow_models AS
SELECT tow_id, tow, models.model_id, sha256 AS model, notice
FROM tow_folders JOIN models ON models.model_id = coalesce(tow_folders.model_id, (SELECT max(model_id) FROM models));

CREATE OR REPLACE VIEW labels AS
SELECT tow_id, tow, label, bool_and(living) AS living, max(miss_sd) AS miss_sd, max(leak_sd) AS leak_sd, model, notice
FROM tow_models JOIN classes USING (model_id)
GROUP BY ALL;

-- The frames of one second and one metre of depth.
CREATE OR REPLACE VIEW slices AS
SELECT
    tow, start_at, frames, frames * frame_volume_ml / 1e6 AS volume_m3, estimated AS volume_estimated,
    ['deck', 'surface', 'stopped', 'no frames', 'period'][excluded] AS excluded,
    leg, ['up', 'level', 'down'][direction + 2] AS direction,
    depth_m, temperature_c, salinity, latitude, longitude, distance_m, tow_id
FROM time_slices JOIN tow_folders USING (tow_id);

CREATE OR REPLACE VIEW rois AS
SELECT
    source || '/' || within_tow || '/' || verdicts.name AS path,
    tow_folders.tow,
    captured_at,
    label,
    probability,
    verdicts.accepted,
    roi_places.depth_m,
    latitude,
    longitude,
    leg,
    excluded,
    temperature_c,
    salinity,
    model_class,
    width_px,
    height_px,
    length_px,
    area_px,
    length_px * pixel_mm AS length_mm,
    area_px * pixel_mm ** 2 AS area_mm2,
    2 * sqrt(area_px / pi()) * pixel_mm AS diameter_mm,
    models.sha256 AS model,
    notice
FROM verdicts
JOIN models USING (model_id)
JOIN tow_folders USING (tow_id)
LEFT JOIN roi_places USING (tow_id, captured_at)
LEFT JOIN slices ON slices.tow_id = verdicts.tow_id AND start_at = slice_at;

CREATE OR REPLACE VIEW scores AS
SELECT
    source || '/' || within_tow || '/' || results.name AS path,
    tow,
    classes.name AS model_class,
    results.scores[classes.class_index + 1]::DOUBLE / 65535 AS probability,
    notice
FROM results
JOIN hour_folders USING (folder_id)
JOIN classes USING (model_id)
JOIN models USING (model_id)
JOIN tow_folders USING (tow_id);

CREATE OR REPLACE VIEW earlier_rois AS
SELECT
    source || '/' || within_tow || '/' || earlier_results.name AS path,
    tow, captured_at, label, score::DOUBLE / 65535 AS probability, models.sha256 AS model, recorded_at, notice
FROM earlier_results
JOIN hour_folders USING (folder_id)
JOIN classes USING (model_id, class_index)
JOIN models USING (model_id)
JOIN tow_folders USING (tow_id);

CREATE OR REPLACE VIEW rejects AS
SELECT source || '/' || within_tow || '/' || name AS path, reason, tow, recorded_at
FROM failures JOIN hour_folders USING (folder_id) JOIN tow_folders USING (tow_id);

CREATE OR REPLACE VIEW tows AS
WITH spans AS (
    SELECT
        tow_id, count(*) AS n, min(captured_at) AS first_captured_at, max(captured_at) AS last_captured_at,
        count(*) FILTER (results.model_id != tow_folders.model_id) AS other_model_n
    FROM results JOIN hour_folders USING (folder_id) JOIN tow_folders USING (tow_id)
    GROUP BY ALL
), water AS (
    SELECT
        tow_id, sum(volume_m3) FILTER (excluded IS NULL) AS volume_m3, bool_or(volume_estimated) AS volume_estimated,
        count(latitude) > 0 AS has_position
    FROM slices
    GROUP BY ALL
)
SELECT
    tow, coalesce(spans.n, 0) AS n, first_captured_at, last_captured_at, bray_curtis, threshold, discarded_share,
    frame_volume_ml, volume_m3, volume_estimated,
    CASE WHEN NOT has_position THEN NULL WHEN layback_m > 0 THEN 'vehicle' WHEN has_position THEN 'ship' END AS position_of,
    settings, source, stale OR stale_slices AS stale, model, coalesce(other_model_n, 0) AS other_model_n, notice
FROM tow_folders
LEFT JOIN spans USING (tow_id)
LEFT JOIN water USING (tow_id)
LEFT JOIN (FROM shifts WHERE window_end IS NULL) USING (tow_id)
JOIN tow_models USING (tow_id, tow)
WHERE spans.n > 0 OR has_position IS NOT NULL;

CREATE OR REPLACE VIEW log_channels AS
SELECT log_id, kind, name, tow_id, tow, coalesce(frame_columns, channels) AS channels
FROM log_files LEFT JOIN hour_folders USING (folder_id) LEFT JOIN tow_folders USING (tow_id);

CREATE OR REPLACE VIEW logs AS
WITH spans AS (SELECT log_id, min(measured_at) AS first_at, max(measured_at) AS last_at FROM log_rows GROUP BY ALL)
SELECT name, kind, readings, skipped, first_at, last_at, coalesce(refusal, problem) AS problem
FROM log_files LEFT JOIN spans USING (log_id);

-- Every number of every log, as it was read. `tow` is NULL but for frame logs.
CREATE OR REPLACE VIEW readings AS
SELECT name AS log, kind, tow, measured_at, coalesce(channels[place], 'column_' || place) AS channel, value
FROM (SELECT log_id, measured_at, unnest(numbers) AS value, generate_subscripts(numbers, 1) AS place FROM log_rows)
JOIN log_channels USING (log_id)
WHERE value IS NOT NULL;

CREATE OR REPLACE VIEW legs AS
SELECT
    tow, leg, direction, min(start_at) AS start_at, max(start_at) AS end_at,
    min(depth_m) AS top_m, max(depth_m) AS bottom_m, sum(volume_m3) AS volume_m3
FROM slices
WHERE leg IS NOT NULL AND excluded IS NULL
GROUP BY ALL;

CREATE OR REPLACE VIEW notes AS
SELECT note_id, tow, noted_at, kind, text, written_at
FROM watch_notes
WHERE withdrawn_at IS NULL;

-- A transect runs from its start mark to the next mark. `end_at` is NULL while it is open.
CREATE OR REPLACE VIEW marked_transects AS
SELECT tow, text AS name, noted_at AS start_at, lead(noted_at) OVER (PARTITION BY tow ORDER BY noted_at, note_id) AS end_at
FROM notes
WHERE kind != 'note'
QUALIFY kind = 'start';

CREATE OR REPLACE VIEW alerts AS
SELECT alert_events.*, notice FROM alert_events JOIN tow_models USING (tow);

CREATE OR REPLACE VIEW alarms AS FROM alarm_events;

CREATE OR REPLACE VIEW corrections AS FROM correction_steps;
