-- The tables of format version 1, and a simulated minute of a tow as a killed daemon left it.

CREATE TABLE schema_version("version" INTEGER NOT NULL);
CREATE TABLE bookkeeping("identity" UUID NOT NULL, journal_entry BIGINT NOT NULL, views_sha256 VARCHAR NOT NULL);
CREATE TABLE models(model_id USMALLINT NOT NULL, "name" VARCHAR NOT NULL, sha256 VARCHAR NOT NULL, notice VARCHAR, card
    JSON NOT NULL, monitor JSON);
CREATE TABLE classes(model_id USMALLINT NOT NULL, class_index USMALLINT NOT NULL, "name" VARCHAR NOT NULL, "label"
    VARCHAR NOT NULL, living BOOLEAN NOT NULL, least_probability DOUBLE NOT NULL, training_count INTEGER NOT NULL,
    miss_sd DOUBLE NOT NULL, leak_sd DOUBLE NOT NULL);
CREATE TABLE tow_folders(tow_id INTEGER NOT NULL, tow VARCHAR NOT NULL, "source" VARCHAR NOT NULL, model_id USMALLINT,
    settings JSON DEFAULT('{}') NOT NULL, frame_volume_ml DOUBLE, layback_m DOUBLE, pixel_mm DOUBLE, frame_columns
    VARCHAR[], stale BOOLEAN DEFAULT(false) NOT NULL, stale_slices BOOLEAN DEFAULT(false) NOT NULL);
CREATE TABLE hour_folders(folder_id INTEGER NOT NULL, tow_id INTEGER NOT NULL, within_tow VARCHAR NOT NULL, "day"
    SMALLINT NOT NULL, "hour" TINYINT NOT NULL, witnessed_at TIMESTAMP, year_setting SMALLINT, true_year SMALLINT,
    clock_offset_ms BIGINT NOT NULL, "year" SMALLINT, day_base TINYINT, utc_offset_h DOUBLE);
CREATE TABLE results(folder_id INTEGER NOT NULL, "name" VARCHAR NOT NULL, size_bytes BIGINT NOT NULL, modified_ns BIGINT
    NOT NULL, clock_ms INTEGER NOT NULL, captured_at TIMESTAMP NOT NULL, width_px INTEGER NOT NULL, height_px INTEGER
    NOT NULL, length_px USMALLINT NOT NULL, area_px INTEGER NOT NULL, light UTINYINT NOT NULL, sharpness UTINYINT NOT
    NULL, model_id USMALLINT NOT NULL, class_index USMALLINT NOT NULL, score USMALLINT NOT NULL, scores USMALLINT[] NOT
    NULL, recorded_at TIMESTAMP NOT NULL);
CREATE TABLE earlier_results(folder_id INTEGER, "name" VARCHAR, size_bytes BIGINT, modified_ns BIGINT, clock_ms INTEGER,
    captured_at TIMESTAMP, width_px INTEGER, height_px INTEGER, length_px USMALLINT, area_px INTEGER, light UTINYINT,
    sharpness UTINYINT, model_id USMALLINT, class_index USMALLINT, score USMALLINT, scores USMALLINT[], recorded_at
    TIMESTAMP);
CREATE TABLE failures(folder_id INTEGER NOT NULL, "name" VARCHAR NOT NULL, size_bytes BIGINT NOT NULL, modified_ns
    BIGINT NOT NULL, reason VARCHAR NOT NULL, recorded_at TIMESTAMP NOT NULL);
CREATE TABLE shifts(tow_id INTEGER NOT NULL, window_end TIMESTAMP, n BIGINT NOT NULL, bray_curtis DOUBLE, threshold
    DOUBLE, discarded_share DOUBLE);
CREATE TABLE log_files(log_id INTEGER NOT NULL, kind VARCHAR NOT NULL, "name" VARCHAR NOT NULL, folder_id INTEGER,
    settings VARCHAR, channels VARCHAR[] NOT NULL, stamp STRUCT(size_bytes BIGINT, modified_ns BIGINT) NOT NULL,
    offset_bytes BIGINT NOT NULL, checksum BIGINT NOT NULL, lines BIGINT NOT NULL, last_ms BIGINT, readings BIGINT NOT
    NULL, skipped BIGINT NOT NULL, problem VARCHAR, refusal VARCHAR, superseded BOOLEAN NOT NULL);
CREATE TABLE log_rows(log_id INTEGER NOT NULL, measured_at TIMESTAMP NOT NULL, numbers DOUBLE[] NOT NULL);
CREATE TABLE time_slices(tow_id INTEGER NOT NULL, start_at TIMESTAMP NOT NULL, frames DOUBLE, estimated BOOLEAN NOT
    NULL, excluded TINYINT NOT NULL, depth_m DOUBLE, temperature_c DOUBLE, salinity DOUBLE, latitude DOUBLE, longitude
    DOUBLE, leg INTEGER, direction TINYINT, distance_m DOUBLE);
CREATE TABLE roi_places(tow_id INTEGER NOT NULL, captured_at TIMESTAMP NOT NULL, slice_at TIMESTAMP NOT NULL, depth_m
    DOUBLE);
CREATE TABLE slice_counts(tow_id INTEGER NOT NULL, minute_end TIMESTAMP NOT NULL, slice_at TIMESTAMP NOT NULL,
    class_index USMALLINT NOT NULL, count INTEGER NOT NULL, accepted INTEGER NOT NULL, eighths INTEGER NOT NULL, excess
    INTEGER NOT NULL, shortfall INTEGER NOT NULL);
CREATE TABLE sample_residuals(tow_id INTEGER NOT NULL, minute_end TIMESTAMP NOT NULL, class_index USMALLINT NOT NULL,
    rois UTINYINT NOT NULL, residual DOUBLE NOT NULL);
CREATE TABLE picture_steps(tow_id INTEGER NOT NULL, step_end TIMESTAMP NOT NULL, in_windows_until TIMESTAMP NOT NULL, n
    INTEGER NOT NULL, discarded_share DOUBLE NOT NULL, expected_share DOUBLE, light DOUBLE, sharpness DOUBLE, size
    DOUBLE, speck_share DOUBLE, fault VARCHAR);
CREATE TABLE correction_steps(number INTEGER NOT NULL, made_at TIMESTAMP NOT NULL, tow VARCHAR, setting VARCHAR NOT
    NULL, "before" JSON NOT NULL, "after" JSON NOT NULL, undone_at TIMESTAMP);
CREATE TABLE alarm_events(noted_at TIMESTAMP NOT NULL, "name" VARCHAR NOT NULL, active BOOLEAN NOT NULL, message VARCHAR
    NOT NULL);
CREATE TABLE watch_notes(note_id INTEGER NOT NULL, tow VARCHAR NOT NULL, noted_at TIMESTAMP NOT NULL, kind VARCHAR NOT
    NULL, "text" VARCHAR NOT NULL, written_at TIMESTAMP NOT NULL, withdrawn_at TIMESTAMP);
CREATE TABLE decisions(batch INTEGER NOT NULL, tow VARCHAR NOT NULL, within_tow VARCHAR NOT NULL, "name" VARCHAR NOT
    NULL, purpose VARCHAR NOT NULL, asked VARCHAR, "label" VARCHAR, reviewer VARCHAR NOT NULL, decided_at TIMESTAMP NOT
    NULL, undone_at TIMESTAMP);
CREATE TABLE alert_levels("label" VARCHAR NOT NULL, per_m3 DOUBLE, config_per_m3 DOUBLE);
CREATE TABLE alert_events(tow VARCHAR NOT NULL, "label" VARCHAR NOT NULL, active BOOLEAN NOT NULL, captured_at TIMESTAMP
    NOT NULL, level_per_m3 DOUBLE NOT NULL, per_m3 DOUBLE, per_m3_low DOUBLE);

INSERT INTO schema_version VALUES (1);
INSERT INTO bookkeeping VALUES ('00000000-0000-4000-8000-000000000001', 0, '');
INSERT INTO classes VALUES
    (1, 0, 'copepod', 'copepod', true, 0.9, 50, 0, 0), (1, 1, 'diatom', 'diatom', true, 0.9, 25, 0, 0),
    (1, 2, 'snow', 'snow', false, 0.9, 25, 0, 0);
INSERT INTO tow_folders VALUES (1, 'vpr1', '/mnt/autodeck/rois/vpr1', 1, '{"frame_volume_ml": 100.0}', 100, 0, NULL,
    ['conductivity_s_m', 'temperature_c', 'pressure_dbar', 'salinity'], true, true);
INSERT INTO hour_folders VALUES (1, 1, 'd160/h12', 160, 12, '2021-06-10 12:30', NULL, NULL, 0, 2021, 0, 0);
INSERT INTO results BY NAME
SELECT
    1 AS folder_id, printf('roi.%08d00.tif', clock_ms) AS name, 3746 AS size_bytes, 0 AS modified_ns, clock_ms,
    TIMESTAMP '2021-06-10' + to_milliseconds(clock_ms) AS captured_at, 30 AS width_px, 20 AS height_px, 1 AS model_id,
    10 AS length_px, 50 AS area_px, 0 AS light, 192 AS sharpness, class_index, 65535 AS score, [65535 - 65535 * class_index, 65535 * class_index, 0] AS scores,
    TIMESTAMP '2021-06-10 12:31' AS recorded_at
FROM (SELECT 45000000 + 2000 * range AS clock_ms, (range % 3 = 2)::INTEGER AS class_index FROM range(30));
INSERT INTO earlier_results SELECT * REPLACE (3000 AS size_bytes) FROM results WHERE clock_ms = 45000000;
INSERT INTO failures VALUES (1, 'roi.4500000001.tif', 0, 0, 'empty file', '2021-06-10 12:31');
INSERT INTO log_files VALUES
    (1, 'frames', 'h12ctd.dat', 1, NULL, [], (0, 0), 0, 0, 600, 1623328259900, 600, 0, NULL, NULL, false),
    (2, 'navigation', 'udp://:10110', NULL, NULL, ['latitude', 'longitude'], (-1, 0), 0, 0, 0, 1623328260000, 61, 0,
     NULL, NULL, false);
INSERT INTO log_rows SELECT 1, TIMESTAMP '2021-06-10 12:30' + to_milliseconds(100 * range), [3.5, 12.5, 10, 33] FROM range(600);
INSERT INTO log_rows SELECT 2, TIMESTAMP '2021-06-10 12:30' + to_seconds(range), [54 + range / 30000, 7] FROM range(61);
INSERT INTO watch_notes VALUES (1, 'vpr1', '2021-06-10 12:30:30', 'note', 'Front', '2021-06-10 12:30:31', NULL);
INSERT INTO decisions VALUES
    (1, 'vpr1', 'd160/h12', 'roi.4500000000.tif', 'targeted', 'diatom', 'diatom', 'watch', '2021-06-10 12:31', NULL);
INSERT INTO alert_levels VALUES ('copepod', 100, NULL);
INSERT INTO alert_events VALUES ('vpr1', 'copepod', true, '2021-06-10 12:30:40', 100, 333, 200);
INSERT INTO correction_steps VALUES (1, '2021-06-11', 'vpr1', 'frame_volume_ml', 'null', '100.0', NULL);
INSERT INTO alarm_events VALUES ('2021-06-10 12:29', 'source', true, 'The share was away.');
