-- The queries behind the review page.

-- name: candidates
WITH wanted AS (
    SELECT list(class_index + 1) AS places FROM tow_models JOIN classes USING (model_id) WHERE tow = $tow AND label = $label
), scored AS (
    SELECT folder_id, within_tow, name, captured_at, label, scores, list_max(list_select(scores, places)) AS best
    FROM verdicts, wanted
    WHERE folder_id IN (FROM folders_of($tow))
)
SELECT folder_id, name, epoch_ms(captured_at) AS at_ms, label, round(best / 65535, 3) AS probability, count(*) OVER () AS left
FROM scored
ANTI JOIN (FROM decisions WHERE tow = $tow AND undone_at IS NULL AND (label IS NOT NULL OR asked = $label))
    USING (within_tow, name)
WHERE best > 0 AND len(list_filter(scores, lambda score: score > best)) < 3
ORDER BY best DESC, captured_at, name
LIMIT $most;

-- name: next_of_sample
-- One that was named in another kind of review comes up all the same, or the sample would lack that kind.
SELECT
    folder_id, name, epoch_ms(captured_at) AS at_ms, coalesce(named.label, verdicts.label) AS label,
    round(probability, 3) AS probability
FROM verdicts LEFT JOIN (FROM decided WHERE tow = $tow) AS named USING (within_tow, name)
WHERE folder_id IN (FROM folders_of($tow)) AND sampled IS NOT true
ORDER BY md5_number(within_tow || name)
LIMIT $most;

-- name: unnamed
SELECT folder_id, name, epoch_ms(captured_at) AS at_ms, label, scores, [light, sharpness, width_px, height_px] AS looks
FROM verdicts ANTI JOIN (FROM decided WHERE tow = $tow) USING (within_tow, name)
WHERE folder_id IN (FROM folders_of($tow))
ORDER BY md5_number(name || within_tow)
LIMIT $most;

-- name: review_progress
SELECT
    (SELECT count(*) FROM decided WHERE tow = $tow) AS named,
    (SELECT count(*) FROM decided WHERE tow = $tow AND sampled) AS sampled,
    (SELECT coalesce(list(DISTINCT label ORDER BY label), []) FROM decided) AS names,
    (
        SELECT coalesce(list({batch: batch, reviewer: reviewer} ORDER BY batch), [])
        FROM (SELECT DISTINCT batch, reviewer FROM decisions WHERE tow = $tow AND undone_at IS NULL ORDER BY batch DESC LIMIT 100)
    ) AS batches;

-- name: places
SELECT folder_id, name, within_tow
FROM verdicts JOIN tow_folders USING (tow_id)
WHERE tow = $tow AND folder_id IN (SELECT unnest($folder_ids::INTEGER[])) AND name IN (SELECT unnest($names::VARCHAR[]));

-- name: next_batch
SELECT coalesce(max(batch), 0) + 1 AS batch FROM decisions;

-- name: standing_batch
SELECT batch FROM decisions WHERE batch = $batch AND undone_at IS NULL LIMIT 1;

-- name: add_decisions
INSERT INTO decisions
SELECT $batch, $tow, roi[1], roi[2], $purpose, $asked, roi[3], $reviewer, epoch_ms($at_ms::BIGINT), NULL
FROM (SELECT unnest($rois::VARCHAR[][]) AS roi);

-- name: undo_decisions
UPDATE decisions SET undone_at = epoch_ms($at_ms::BIGINT) WHERE batch = $batch AND undone_at IS NULL;

-- name: sampled_tow
SELECT DISTINCT tow_id
FROM (FROM decisions WHERE batch = $batch)
SEMI JOIN (FROM decisions WHERE purpose = 'random') USING (tow, within_tow, name)
JOIN tow_folders USING (tow);
