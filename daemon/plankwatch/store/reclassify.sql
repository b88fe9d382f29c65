-- The statements behind run/reclassify.py.

-- name: hours_of_tow
SELECT folder_id, within_tow FROM hour_folders JOIN tow_folders USING (tow_id) WHERE tow = $tow ORDER BY day, hour;

-- name: undone
SELECT name, size_bytes
FROM results
ANTI JOIN (FROM earlier_results WHERE folder_id = $folder_id AND model_id = $model_id) USING (name, size_bytes, modified_ns)
WHERE folder_id = $folder_id AND model_id != $model_id
ORDER BY name;

-- name: stage_results
INSERT INTO earlier_results
SELECT results.* REPLACE (
    $model_id AS model_id, incoming.class_index AS class_index, incoming.score AS score, incoming.scores AS scores,
    incoming.light AS light, incoming.sharpness AS sharpness, epoch_ms($now_ms::BIGINT) AS recorded_at
)
FROM results JOIN incoming USING (name)
WHERE folder_id = $folder_id
ORDER BY results.name;

-- name: choose_replacements
CREATE OR REPLACE TEMP TABLE replacements AS
SELECT name, max(rowid) AS place
FROM earlier_results
SEMI JOIN (FROM results WHERE folder_id = $folder_id AND model_id != $model_id) USING (name, size_bytes, modified_ns)
WHERE folder_id = $folder_id AND model_id = $model_id
GROUP BY name;

-- name: retire_results
INSERT INTO earlier_results FROM results WHERE folder_id = $folder_id AND model_id != $model_id;

-- name: drop_results
DELETE FROM results WHERE folder_id = $folder_id AND model_id != $model_id;

-- name: install_results
INSERT INTO results FROM earlier_results WHERE folder_id = $folder_id AND rowid IN (SELECT place FROM replacements) ORDER BY name;

-- name: drop_installed
DELETE FROM earlier_results WHERE folder_id = $folder_id AND rowid IN (SELECT place FROM replacements);

-- name: set_tow_model
UPDATE tow_folders SET model_id = $model_id, stale = true WHERE tow = $tow RETURNING tow_id;
