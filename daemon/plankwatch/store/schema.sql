-- The tables. Users read the views in views.sql. Every TIMESTAMP is UTC.
-- There are no indexes: the daemon knows each open folder's names, and a large index slows every commit.

CREATE TABLE schema_version (version INTEGER NOT NULL);

CREATE TABLE models (
    model_id USMALLINT NOT NULL,
    name VARCHAR NOT NULL,
    sha256 VARCHAR NOT NULL,
    notice VARCHAR,
    card JSON NOT NULL,
    monitor JSON  -- the groups, law and window that `classes` and `shifts` were last made with
);

CREATE TABLE classes (
    model_id USMALLINT NOT NULL,
    class_index USMALLINT NOT NULL,  -- from 0, in the order of results.scores
    name VARCHAR NOT NULL,
    label VARCHAR NOT NULL,  -- the class's group, or its own name
    living BOOLEAN NOT NULL,
    least_probability DOUBLE NOT NULL,  -- the filter
    training_count INTEGER NOT NULL
);

CREATE TABLE tow_folders (
    tow_id INTEGER NOT NULL,
    tow VARCHAR NOT NULL,
    source VARCHAR NOT NULL,  -- where the folder was last seen
    frame_volume_ml DOUBLE,
    stale BOOLEAN NOT NULL  -- its rows in `shifts` are behind its results
);

CREATE TABLE hour_folders (
    folder_id INTEGER NOT NULL,
    tow_id INTEGER NOT NULL,
    within_tow VARCHAR NOT NULL,
    day SMALLINT NOT NULL,
    hour TINYINT NOT NULL,
    witnessed_at TIMESTAMP,  -- a capture time that file times vouched for
    year_setting SMALLINT,  -- the `year` setting that it was dated under
    year SMALLINT,  -- these three are NULL until the folder holds a ROI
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
    model_id USMALLINT NOT NULL,
    class_index USMALLINT NOT NULL,
    score USMALLINT NOT NULL,  -- 65535 is a probability of 1
    scores USMALLINT[] NOT NULL,
    recorded_at TIMESTAMP NOT NULL
);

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
