-- The tables. Users read the views in views.sql and concentration.sql. Every TIMESTAMP is UTC.
-- There are no indexes: the daemon knows each open folder's names, and a large index slows every commit.

CREATE TABLE schema_version (version INTEGER NOT NULL);

-- One row.
CREATE TABLE bookkeeping (
    identity UUID NOT NULL,  -- shared with its backups, and the name of its journal
    journal_entry BIGINT NOT NULL,  -- the number of the last one that is in here
    views_sha256 VARCHAR NOT NULL
);

CREATE TABLE models (
    model_id USMALLINT NOT NULL,
    name VARCHAR NOT NULL,
    sha256 VARCHAR NOT NULL,
    notice VARCHAR,
    card JSON NOT NULL,
    monitor JSON  -- the groups, filter set and shift settings that the derived tables were last made with
);

CREATE TABLE classes (
    model_id USMALLINT NOT NULL,
    class_index USMALLINT NOT NULL,  -- from 0, in the order of results.scores
    name VARCHAR NOT NULL,
    label VARCHAR NOT NULL,  -- the class's group, or its own name
    living BOOLEAN NOT NULL,
    least_probability DOUBLE NOT NULL,  -- the filter
    training_count INTEGER NOT NULL,
    miss_sd DOUBLE NOT NULL,  -- how far validation leaves open the share of its label's ROIs that are missed,
    leak_sd DOUBLE NOT NULL  -- and the share of other ROIs that are given to it
);

CREATE TABLE tow_folders (
    tow_id INTEGER NOT NULL,
    tow VARCHAR NOT NULL,
    source VARCHAR NOT NULL,  -- where the folder was last seen
    model_id USMALLINT,  -- that of the ROI that was classified last; NULL until there is one
    settings JSON NOT NULL DEFAULT '{}',  -- those that were given; the next four repeat what the views need
    frame_volume_ml DOUBLE,
    layback_m DOUBLE,
    pixel_mm DOUBLE,
    frame_columns VARCHAR[],
    stale BOOLEAN NOT NULL DEFAULT false,  -- its rows in `shifts` are behind its results
    stale_slices BOOLEAN NOT NULL DEFAULT false  -- those in `time_slices` and the four tables after it are
);

CREATE TABLE hour_folders (
    folder_id INTEGER NOT NULL,
    tow_id INTEGER NOT NULL,
    within_tow VARCHAR NOT NULL,
    day SMALLINT NOT NULL,
    hour TINYINT NOT NULL,
    witnessed_at TIMESTAMP,  -- a capture time that file times vouched for
    year_setting SMALLINT,  -- the `year` setting that it was dated under
    true_year SMALLINT,  -- these two follow from its tow's settings, and override the next three
    clock_offset_ms BIGINT NOT NULL,
    year SMALLINT,  -- these three are NULL until the hour has a ROI or a frame
    day_base TINYINT,
    utc_offset_h DOUBLE
);

CREATE TABLE results (
    folder_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    size_bytes BIGINT NOT NULL,
    modified_ns BIGINT NOT NULL,
    clock_ms INTEGER NOT NULL,  -- the time of day in the name
    captured_at TIMESTAMP NOT NULL,  -- from clock_ms and the folder; made again if the folder is dated anew
    width_px INTEGER NOT NULL,
    height_px INTEGER NOT NULL,
    length_px USMALLINT NOT NULL,
    area_px INTEGER NOT NULL,
    light UTINYINT NOT NULL,  -- these two are logarithms, with 32 steps for a factor of e
    sharpness UTINYINT NOT NULL,
    model_id USMALLINT NOT NULL,
    class_index USMALLINT NOT NULL,
    score USMALLINT NOT NULL,  -- 65535 is a probability of 1
    scores USMALLINT[] NOT NULL,
    recorded_at TIMESTAMP NOT NULL
);

-- Results that were replaced, because the file or the model changed, and a new model's until their tow is whole.
CREATE TABLE earlier_results AS FROM results;

CREATE TABLE failures (
    folder_id INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    size_bytes BIGINT NOT NULL,  -- -1 where the cause may pass, so that the file is tried again
    modified_ns BIGINT NOT NULL,
    reason VARCHAR NOT NULL,
    recorded_at TIMESTAMP NOT NULL
);

-- Can be rebuilt from `results`.
CREATE TABLE shifts (
    tow_id INTEGER NOT NULL,
    window_end TIMESTAMP,  -- NULL for the whole tow
    n BIGINT NOT NULL,
    bray_curtis DOUBLE,
    threshold DOUBLE,
    discarded_share DOUBLE
);

-- Frame logs, sensor and navigation files, and feeds.
CREATE TABLE log_files (
    log_id INTEGER NOT NULL,
    kind VARCHAR NOT NULL,  -- frames, sensors or navigation
    name VARCHAR NOT NULL,
    folder_id INTEGER,  -- a frame log's hour
    settings VARCHAR,  -- those that it was read with
    channels VARCHAR[] NOT NULL,  -- the names of log_rows.numbers. A frame log's are its tow's frame_columns.
    stamp STRUCT(size_bytes BIGINT, modified_ns BIGINT) NOT NULL,  -- the file's, when all of it had been read
    offset_bytes BIGINT NOT NULL,
    checksum BIGINT NOT NULL,  -- of the file's first bytes, and those before the offset
    lines BIGINT NOT NULL,
    last_ms BIGINT,
    readings BIGINT NOT NULL,
    skipped BIGINT NOT NULL,
    problem VARCHAR,  -- with the first line that was skipped
    refusal VARCHAR,  -- why the file, as it is now, cannot be used
    superseded BOOLEAN NOT NULL  -- a later file has taken its name
);

CREATE TABLE log_rows (
    log_id INTEGER NOT NULL,
    measured_at TIMESTAMP NOT NULL,
    numbers DOUBLE[] NOT NULL
);

-- These five can be rebuilt from `results`, `log_rows`, `decisions` and each tow's settings.
CREATE TABLE time_slices (
    tow_id INTEGER NOT NULL,
    start_at TIMESTAMP NOT NULL,  -- its first frame
    frames DOUBLE,
    estimated BOOLEAN NOT NULL,
    excluded TINYINT NOT NULL,  -- 0 for counted; then deck, surface, stopped, no frames, period
    depth_m DOUBLE,
    temperature_c DOUBLE,
    salinity DOUBLE,
    latitude DOUBLE,
    longitude DOUBLE,
    leg INTEGER,
    direction TINYINT,  -- 1 is down, -1 up, 0 level
    distance_m DOUBLE
);

CREATE TABLE roi_places (
    tow_id INTEGER NOT NULL,
    captured_at TIMESTAMP NOT NULL,
    slice_at TIMESTAMP NOT NULL,
    depth_m DOUBLE
);

CREATE TABLE slice_counts (
    tow_id INTEGER NOT NULL,
    minute_end TIMESTAMP NOT NULL,
    slice_at TIMESTAMP NOT NULL,
    class_index USMALLINT NOT NULL,  -- the first class of its label
    count INTEGER NOT NULL,
    accepted INTEGER NOT NULL,
    eighths INTEGER NOT NULL,  -- the corrected count. The next two are in eighths of a ROI too.
    excess INTEGER NOT NULL,  -- how much of that may be other classes
    shortfall INTEGER NOT NULL  -- how much of the other classes may be this one
);

-- For each ROI of the random sample: the reviewer's answer less the corrected one, for each label where they differ.
CREATE TABLE sample_residuals (
    tow_id INTEGER NOT NULL,
    minute_end TIMESTAMP NOT NULL,
    class_index USMALLINT NOT NULL,
    rois UTINYINT NOT NULL,  -- 1 in one row of each ROI
    residual DOUBLE NOT NULL
);

CREATE TABLE picture_steps (
    tow_id INTEGER NOT NULL,
    step_end TIMESTAMP NOT NULL,
    in_windows_until TIMESTAMP NOT NULL,
    n INTEGER NOT NULL,
    discarded_share DOUBLE NOT NULL,
    expected_share DOUBLE,
    light DOUBLE,
    sharpness DOUBLE,
    size DOUBLE,
    speck_share DOUBLE,
    fault VARCHAR  -- NULL with too few ROIs to tell
);

CREATE TABLE correction_steps (
    number INTEGER NOT NULL,  -- shared by the steps of one command
    made_at TIMESTAMP NOT NULL,
    tow VARCHAR,
    setting VARCHAR NOT NULL,
    before JSON NOT NULL,
    after JSON NOT NULL,
    undone_at TIMESTAMP
);

CREATE TABLE alarm_events (
    noted_at TIMESTAMP NOT NULL,
    name VARCHAR NOT NULL,
    active BOOLEAN NOT NULL,
    message VARCHAR NOT NULL
);

-- The rest comes through the journal. It names its tow, since a tow's id may differ after a restore.
CREATE TABLE watch_notes (
    note_id INTEGER NOT NULL,
    tow VARCHAR NOT NULL,
    noted_at TIMESTAMP NOT NULL,  -- in the tow's time
    kind VARCHAR NOT NULL,  -- note, start or end
    text VARCHAR NOT NULL,
    written_at TIMESTAMP NOT NULL,
    withdrawn_at TIMESTAMP
);

CREATE TABLE decisions (
    batch INTEGER NOT NULL,  -- those of one screen are saved, and undone, together
    tow VARCHAR NOT NULL,
    within_tow VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    purpose VARCHAR NOT NULL,  -- random, targeted, group or imported
    asked VARCHAR,  -- the class that a targeted review looked for
    label VARCHAR,  -- NULL for "not the class that was looked for"
    reviewer VARCHAR NOT NULL,
    decided_at TIMESTAMP NOT NULL,
    undone_at TIMESTAMP
);

CREATE TABLE alert_levels (
    label VARCHAR NOT NULL,
    per_m3 DOUBLE,  -- NULL for no alert
    config_per_m3 DOUBLE  -- the config's level at the time. If that changes, it holds again.
);

CREATE TABLE alert_events (
    tow VARCHAR NOT NULL,
    label VARCHAR NOT NULL,
    active BOOLEAN NOT NULL,
    captured_at TIMESTAMP NOT NULL,
    level_per_m3 DOUBLE NOT NULL,
    per_m3 DOUBLE,
    per_m3_low DOUBLE
);
