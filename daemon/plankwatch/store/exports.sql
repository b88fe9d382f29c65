-- What the exports and the report read, beside the named queries, and with the same values.

-- name: hours_with_rois
SELECT DISTINCT date_trunc('hour', captured_at) AS hour
FROM results
WHERE folder_id IN (FROM folders_of($tow))
    AND during(captured_at, $since, $until)
ORDER BY hour;

-- name: export_rois
SELECT rois.*, named.label AS reviewed_label, reviewer
FROM rois
LEFT JOIN (
    SELECT source || '/' || within_tow || '/' || name AS path, label, reviewer FROM decided JOIN tow_folders USING (tow) WHERE tow = $tow
) AS named USING (path)
WHERE tow = $tow AND during(captured_at, $since, $until) AND listed(rois.label, $labels)
ORDER BY captured_at, path;

-- name: count_rois
SELECT count(*) AS n FROM verdicts JOIN tow_folders USING (tow_id)
WHERE wanted(tow, $tow) AND during(captured_at, $since, $until) AND listed(label, $labels);

-- name: export_reviews
SELECT path, tow, label, captured_at FROM reviews
WHERE wanted(tow, $tow) AND during(captured_at, $since, $until) AND listed(label, $labels)
ORDER BY path;

-- name: chosen_labels
SELECT label, bool_and(living) AS living FROM labels
WHERE list_contains($tows::VARCHAR[], tow) AND listed(label, $labels)
GROUP BY label ORDER BY label;

-- name: export_models
SELECT
    models.name, sha256, monitor, card,
    list({name: classes.name, label: label, living: living, filter: least_probability} ORDER BY class_index) AS classes
FROM models JOIN classes USING (model_id)
WHERE list_contains($hashes::VARCHAR[], sha256)
GROUP BY ALL ORDER BY sha256;

-- name: standing_corrections
SELECT * EXCLUDE (undone_at) FROM corrections WHERE undone_at IS NULL AND (tow IS NULL OR wanted(tow, $tow)) ORDER BY number, tow, setting;

-- name: report_community
SELECT tow, label, living, pure, count, accepted, estimate, estimate_low, estimate_high
FROM purity JOIN tow_estimates(of_tow := $tow::VARCHAR) USING (tow_id, label)
WHERE count > 0 OR estimate >= 0.5
ORDER BY NOT living, estimate DESC, label;

-- name: report_section
SELECT label, bin_start, depth_m, count, estimate, volume_m3, temperature_c
FROM concentration(seconds := $seconds::INTEGER, metres := $metres::INTEGER, of_tow := $tow::VARCHAR)
WHERE listed(label, $labels);

-- name: report_profile
SELECT label, depth_m, estimate, per_m3, per_m3_low, per_m3_high
FROM concentration(metres := $metres::INTEGER, of_tow := $tow::VARCHAR)
WHERE listed(label, $labels)
ORDER BY depth_m;

-- name: report_series
SELECT label, bin_start, estimate, per_m3, per_m3_low, per_m3_high
FROM concentration(seconds := $seconds::INTEGER, of_tow := $tow::VARCHAR)
WHERE listed(label, $labels)
ORDER BY bin_start;

-- name: report_extent
SELECT
    min(start_at) AS first_at, max(start_at) AS last_at, max(depth_m) AS deepest_m, max(distance_m) / 1000 AS km,
    count(DISTINCT leg) FILTER (excluded IS NULL) AS legs, sum(frames) FILTER (excluded IS NULL) AS frames
FROM slices WHERE tow = $tow;

-- name: report_gallery
-- A fair sample of the accepted ROIs, not the best-looking.
SELECT label, min_by(source || '/' || within_tow || '/' || name, hash(name), 8) AS paths
FROM verdicts JOIN tow_folders USING (tow_id)
WHERE folder_id IN (FROM folders_of($tow)) AND accepted
GROUP BY label;
