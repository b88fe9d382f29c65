-- The named queries. Each takes $tow, $labels, $since and $until, any of which may be NULL.

-- name: tows
FROM tows
WHERE wanted(tow, $tow) AND coalesce(last_captured_at >= $since::TIMESTAMP, true) AND coalesce(first_captured_at < $until::TIMESTAMP, true)
ORDER BY first_captured_at, tow;

-- name: totals
SELECT * EXCLUDE (leg, direction, distance_km)
FROM concentration(since := $since::TIMESTAMP, until := $until::TIMESTAMP, replicates := true, of_tow := $tow::VARCHAR)
WHERE listed(label, $labels)
ORDER BY bin_start, tow, label;

-- name: profile
FROM concentration(metres := 5, by_leg := true, since := $since::TIMESTAMP, until := $until::TIMESTAMP, of_tow := $tow::VARCHAR)
WHERE listed(label, $labels)
ORDER BY tow, leg, depth_m, label;

-- name: transect
SELECT * EXCLUDE (leg, direction)
FROM concentration(kilometres := 1, since := $since::TIMESTAMP, until := $until::TIMESTAMP, of_tow := $tow::VARCHAR)
WHERE listed(label, $labels)
ORDER BY tow, distance_km, label;

-- name: series
SELECT * EXCLUDE (leg, direction)
FROM concentration(seconds := 60, since := $since::TIMESTAMP, until := $until::TIMESTAMP, of_tow := $tow::VARCHAR)
WHERE listed(label, $labels)
ORDER BY bin_start, tow, label;

-- name: rare
-- ROIs with a class among their three likeliest. Without $labels, the classes are the living ones under 1% of a tow.
WITH seen AS (
    SELECT tow_id, label, sum(count) AS count FROM slice_labels
    WHERE tow_id IN (SELECT tow_id FROM tow_folders WHERE wanted(tow, $tow))
    GROUP BY ALL
), sought AS (
    SELECT tow_id, label
    FROM labels LEFT JOIN seen USING (tow_id, label)
    WHERE wanted(tow, $tow)
    QUALIFY if(
        $labels::VARCHAR[] IS NULL,
        living AND coalesce(count, 0) < 0.01 * sum(count) OVER (PARTITION BY tow_id),
        listed(label, $labels)
    )
), places AS (
    SELECT tow_id, label AS candidate, class_index + 1 AS place
    FROM sought JOIN tow_models USING (tow_id) JOIN classes USING (model_id, label)
), of_tows AS (
    SELECT tow_id, list(place) AS places FROM places GROUP BY ALL
), likely AS (
    SELECT
        tow_id, within_tow, name, captured_at, label, scores, places,
        coalesce(list_sort([each FOR each IN scores IF each >= 655])[-3], 655) AS least_score
    FROM (FROM verdicts WHERE folder_id IN (FROM folders_of($tow)) AND during(captured_at, $since, $until))
    JOIN of_tows USING (tow_id)
    WHERE list_max(list_select(scores, places)) >= 655
), found AS (
    SELECT
        tow_id, within_tow, name, captured_at, label,
        unnest([{place: place, score: scores[place]} FOR place IN places IF scores[place] >= least_score], recursive := true)
    FROM likely
)
SELECT
    source || '/' || within_tow || '/' || name AS path, tow, captured_at, candidate, max(score) / 65535 AS probability, label
FROM found JOIN places USING (tow_id, place) JOIN tow_folders USING (tow_id)
GROUP BY source, within_tow, name, tow, captured_at, candidate, label
ORDER BY tow, probability DESC, captured_at, name, candidate;

-- name: shift
FROM shift WHERE wanted(tow, $tow) AND during(window_end - INTERVAL 1 MILLISECOND, $since, $until) ORDER BY window_end, tow;

-- name: sizes
FROM size_spectrum(since := $since::TIMESTAMP, until := $until::TIMESTAMP, of_tow := $tow::VARCHAR)
WHERE listed(label, $labels)
ORDER BY tow, label, from_px;

-- name: health
-- All that went wrong: alarms, rejects, bad logs, faulty pictures, and time with no frames or that was left out.
WITH steps AS (
    SELECT tow, start_at, lag(start_at) OVER (PARTITION BY tow_id ORDER BY start_at) AS before FROM slices WHERE wanted(tow, $tow)
), events AS (
    SELECT NULL AS tow, noted_at AS first_at, 'alarm: ' || name AS kind, NULL AS amount, message AS detail FROM alarms WHERE active
    UNION ALL
    SELECT tow, min(recorded_at), 'rejected files', count(*), regexp_replace(reason, '^(another copy) of .*', '\1') FROM rejects GROUP BY ALL
    UNION ALL
    SELECT tow, NULL, 'bad lines', skipped, name || ': ' || coalesce(refusal, problem)
    FROM log_files JOIN log_channels USING (log_id, name) WHERE coalesce(refusal, problem) IS NOT NULL
    UNION ALL
    SELECT tow, min(step_end), 'ROIs with faulty pictures', sum(n), fault FROM pictures WHERE fault != 'none' GROUP BY ALL
    UNION ALL
    SELECT tow, before, 'seconds of gap', round(epoch(start_at - before)), 'no frames or ROIs' FROM steps WHERE start_at - before > INTERVAL 1 MINUTE
    UNION ALL
    SELECT tow, min(start_at), 'seconds not counted', count(DISTINCT epoch_ms(start_at) // 1000), excluded
    FROM slices WHERE excluded IS NOT NULL AND during(start_at, $since, $until) GROUP BY ALL
)
SELECT * REPLACE (amount::BIGINT AS amount) FROM events
WHERE (tow IS NULL OR wanted(tow, $tow)) AND (first_at IS NULL OR during(first_at, $since, $until))
ORDER BY first_at, tow, kind, detail;

-- name: compare
-- Each class under a tow's model and under each earlier one. `agreeing` ROIs have that class under both.
WITH earlier AS (
    SELECT folder_id, results.name, results.model_id, arg_max(label, recorded_at) AS label
    FROM earlier_results AS results JOIN classes USING (model_id, class_index)
    GROUP BY ALL
), pairs AS (
    SELECT tow_id, earlier.model_id, verdicts.label AS now, earlier.label AS before, count(*) AS n
    FROM verdicts JOIN earlier USING (folder_id, name) JOIN tow_models USING (tow_id)
    WHERE earlier.model_id != verdicts.model_id AND wanted(tow, $tow) AND during(captured_at, $since, $until)
    GROUP BY ALL
)
SELECT
    tow, label, coalesce(sum(n) FILTER (now = label), 0)::BIGINT AS count,
    coalesce(sum(n) FILTER (before = label), 0)::BIGINT AS earlier_count,
    coalesce(sum(n) FILTER (now = before), 0)::BIGINT AS agreeing,
    models.name || ' (' || left(sha256, 12) || ')' AS earlier_model
FROM (SELECT *, unnest(list_distinct([now, before])) AS label FROM pairs)
JOIN models USING (model_id) JOIN tow_folders USING (tow_id)
WHERE listed(label, $labels)
GROUP BY ALL
ORDER BY tow, earlier_model, label;
