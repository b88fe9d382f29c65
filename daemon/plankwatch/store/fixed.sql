-- The queries behind the bridge page and the concentration messages. Times go in and out as milliseconds since 1970.

-- name: classes
SELECT label, count, estimate, estimate_low, estimate_high, volume_m3, volume_estimated, per_m3, per_m3_low, per_m3_high
FROM concentration(since := epoch_ms($since_ms::BIGINT), replicates := $replicates::BOOLEAN, of_tow := $tow::VARCHAR)
WHERE tow = $tow
ORDER BY label;

-- name: estimates
SELECT label, estimate, estimate_low, estimate_high FROM tow_estimates(of_tow := $tow::VARCHAR);

-- name: picture_faults
SELECT
    CASE WHEN arg_max(window_distrusted, step_end) THEN arg_max(fault, step_end) FILTER (fault != 'none') END AS window_fault,
    CASE WHEN any_value(tow_distrusted) THEN mode(fault ORDER BY fault) FILTER (fault != 'none') END AS tow_fault,
    arg_max_null(fault, step_end) AS newest_fault
FROM pictures
WHERE tow = $tow;

-- name: vehicle
-- The newest position may lag a little behind the newest frame.
SELECT
    arg_max(depth_m, start_at) AS depth_m,
    arg_max(latitude, start_at) AS latitude,
    arg_max(longitude, start_at) AS longitude,
    arg_max(temperature_c, start_at) AS temperature_c,
    arg_max_null(excluded, start_at) AS excluded,
    CASE WHEN count(latitude) = 0 THEN NULL WHEN any_value(layback_m) > 0 THEN 'vehicle' ELSE 'ship' END AS position_of
FROM slices JOIN tow_folders USING (tow_id, tow)
WHERE tow = $tow AND start_at >= epoch_ms($until_ms::BIGINT - 10000);

-- name: legs
SELECT epoch(end_at - start_at) AS seconds, top_m, bottom_m
FROM legs
WHERE tow = $tow AND end_at >= epoch_ms($since_ms::BIGINT)
ORDER BY leg;

-- name: left_out
SELECT excluded, count(DISTINCT epoch_ms(start_at) // 1000) AS seconds
FROM slices
WHERE tow = $tow AND start_at >= epoch_ms($since_ms::BIGINT) AND excluded IS NOT NULL
GROUP BY ALL
ORDER BY ALL;

-- name: path
-- The shallowest and the deepest moment of each step, so that no turn is cut off.
WITH steps AS (
    SELECT unnest([arg_min(point, point.depth_m), arg_max(point, point.depth_m)], recursive := true)
    FROM (
        SELECT {at_ms: epoch_ms(start_at), depth_m: round(depth_m, 1)} AS point
        FROM slices
        WHERE tow = $tow AND start_at >= epoch_ms($since_ms::BIGINT) AND depth_m IS NOT NULL
    )
    GROUP BY point.at_ms // $step_ms::BIGINT
)
SELECT DISTINCT * FROM steps ORDER BY at_ms;

-- name: track
SELECT
    epoch_ms(max(start_at)) AS at_ms,
    round(arg_max(latitude, start_at), 6) AS latitude,
    round(arg_max(longitude, start_at), 6) AS longitude
FROM slices
WHERE tow = $tow AND start_at >= epoch_ms($since_ms::BIGINT) AND latitude IS NOT NULL
GROUP BY epoch_ms(start_at) // $step_ms::BIGINT
ORDER BY 1;

-- name: settings
SELECT frame_volume_ml, layback_m FROM tow_folders WHERE tow = $tow;

-- name: newest_rois
WITH of_tow AS NOT MATERIALIZED (
    FROM verdicts WHERE folder_id IN (FROM folders_of($tow))
), twelfth AS (
    SELECT class_index, max(captured_at, 12)[-1] AS since FROM of_tow GROUP BY class_index
)
SELECT label, folder_id, name, epoch_ms(captured_at) AS at_ms, round(probability, 3) AS probability, accepted
FROM of_tow JOIN twelfth USING (class_index)
WHERE captured_at >= since
ORDER BY captured_at DESC, name;

-- name: cells
-- A column is a leg, or a step of time if `column_s` is given. Without `step_m`, it is one cell.
SELECT
    epoch_ms(coalesce(start_at, bin_start)) AS at_ms,
    coalesce(epoch_ms(end_at) + 1000, epoch_ms(bin_start) + 1000 * $column_s::INTEGER) AS end_ms,
    leg, depth_m, count, round(frames) AS frames, round(per_m3, 1) AS per_m3,
    round(per_m3_low, 1) AS per_m3_low, round(per_m3_high, 1) AS per_m3_high, round(temperature_c, 2) AS temperature_c
FROM concentration(
    seconds := $column_s::INTEGER,
    by_leg := $column_s::INTEGER IS NULL,
    metres := $step_m::INTEGER,
    since := epoch_ms($since_ms::BIGINT),
    of_tow := $tow::VARCHAR
)
LEFT JOIN (SELECT tow, leg, start_at, end_at FROM legs) USING (tow, leg)
WHERE tow = $tow AND label = $label
ORDER BY ALL;

-- name: leg_means
SELECT
    leg, direction, epoch_ms(start_at) AS at_ms, epoch_ms(end_at) AS end_ms, count, round(coverage, 3) AS coverage,
    round(per_m3, 1) AS per_m3, round(per_m3_low, 1) AS per_m3_low, round(per_m3_high, 1) AS per_m3_high
FROM leg_means($top_m::INTEGER, $bottom_m::INTEGER, since := epoch_ms($since_ms::BIGINT), of_tow := $tow::VARCHAR)
JOIN (SELECT tow, leg, start_at, end_at FROM legs) USING (tow, leg)
WHERE tow = $tow AND label = $label
ORDER BY leg;

-- name: notes
SELECT note_id, epoch_ms(noted_at) AS at_ms, kind, text FROM notes WHERE tow = $tow
UNION ALL
SELECT NULL, epoch_ms(captured_at), 'alert', format('{} above {:g} per m³', label, level_per_m3)
FROM alerts WHERE tow = $tow AND active
ORDER BY at_ms DESC, note_id DESC
LIMIT 500;

-- name: roi_file
SELECT source, within_tow
FROM results JOIN hour_folders USING (folder_id) JOIN tow_folders USING (tow_id)
WHERE results.folder_id = $folder_id::INTEGER AND name = $name;
