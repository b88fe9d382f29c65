-- Animals per cubic metre. Every figure, on the page too, comes from the macro `concentration`.

-- The 95% limits of a Poisson count: exact (Garwood's) below 30, and Byar's formula, within 0.02%, from there on.
CREATE OR REPLACE MACRO poisson_low(n) AS CASE WHEN n < 30 THEN ([
    0, 0.025318, 0.24221, 0.61867, 1.0899, 1.6235, 2.2019, 2.8144, 3.4538, 4.1154, 4.7954, 5.4912, 6.2006, 6.9220,
    7.6539, 8.3954, 9.1454, 9.9031, 10.6679, 11.4392, 12.2165, 12.9993, 13.7873, 14.5800, 15.3773, 16.1787, 16.9841,
    17.7932, 18.6058, 19.4218
]::DOUBLE[])[n::BIGINT + 1] ELSE n * pow(1 - 1 / (9 * n) - 1.959964 / (3 * sqrt(n)), 3) END;

CREATE OR REPLACE MACRO poisson_high(n) AS CASE WHEN n < 30 THEN ([
    3.6889, 5.5716, 7.2247, 8.7673, 10.2416, 11.6683, 13.0595, 14.4227, 15.7632, 17.0848, 18.3904, 19.6820, 20.9616,
    22.2304, 23.4896, 24.7402, 25.9830, 27.2186, 28.4478, 29.6709, 30.8884, 32.1007, 33.3083, 34.5113, 35.7101,
    36.9049, 38.0960, 39.2836, 40.4678, 41.6488
]::DOUBLE[])[n::BIGINT + 1] ELSE (n + 1) * pow(1 - 1 / (9 * (n + 1)) + 1.959964 / (3 * sqrt(n + 1)), 3) END;

CREATE OR REPLACE MACRO mean_longitude(longitude) AS degrees(atan2(avg(sin(radians(longitude))), avg(cos(radians(longitude)))));

-- The water that counts, with its bin. A size that is NULL does not divide the tow.
CREATE OR REPLACE MACRO binned_slices(seconds, metres, kilometres, by_leg, since, until) AS TABLE
SELECT
    *,
    coalesce(floor(epoch(start_at) / seconds), 0)::BIGINT AS time_bin,
    coalesce(floor(depth_m / metres), 0)::INTEGER AS depth_bin,
    coalesce(floor(distance_m / 1000 / kilometres), 0)::INTEGER AS distance_bin,
    CASE WHEN by_leg THEN leg ELSE 0 END AS leg_bin
FROM slices
WHERE excluded IS NULL
    AND (metres IS NULL OR depth_m IS NOT NULL)
    AND (kilometres IS NULL OR distance_m IS NOT NULL)
    AND (NOT by_leg OR leg IS NOT NULL)
    AND (since IS NULL OR start_at >= since::TIMESTAMP)
    AND (until IS NULL OR start_at < until::TIMESTAMP);

-- A row for each class in each bin that was sampled: a zero is a row, and water that was not sampled is none.
CREATE OR REPLACE MACRO concentration(
    seconds := NULL, metres := NULL, kilometres := NULL, by_leg := false, since := NULL, until := NULL
) AS TABLE
WITH water AS (
    SELECT
        tow, time_bin, depth_bin, distance_bin, leg_bin,
        coalesce(epoch_ms((time_bin * seconds * 1000)::BIGINT), min(start_at)) AS bin_start,
        sum(frames) AS frames,
        sum(volume_m3) AS volume_m3,
        bool_or(volume_estimated) AS volume_estimated,
        CASE WHEN by_leg THEN leg_bin END AS leg,
        CASE WHEN by_leg THEN any_value(direction) END AS direction,
        coalesce((depth_bin + 0.5::DOUBLE) * metres, weighted_avg(depth_m, coalesce(frames, 1))) AS depth_m,
        coalesce((distance_bin + 0.5::DOUBLE) * kilometres, avg(distance_m) / 1000) AS distance_km,
        avg(latitude) AS latitude,
        mean_longitude(longitude) AS longitude,
        weighted_avg(temperature_c, coalesce(frames, 1)) AS temperature_c,
        weighted_avg(salinity, coalesce(frames, 1)) AS salinity
    FROM binned_slices(seconds, metres, kilometres, by_leg, since, until)
    GROUP BY tow, time_bin, depth_bin, distance_bin, leg_bin
), seen AS (
    SELECT tow, time_bin, depth_bin, distance_bin, leg_bin, label, sum(count) AS count, sum(accepted) AS accepted
    FROM binned_slices(seconds, metres, kilometres, by_leg, since, until) AS binned
    JOIN roi_places ON roi_places.tow_id = binned.tow_id AND slice_at = start_at
    JOIN tow_models USING (tow)
    JOIN classes USING (model_id, class_index)
    GROUP BY ALL
), dense AS (
    SELECT
        tow, label, coalesce(count, 0)::BIGINT AS count, coalesce(accepted, 0)::BIGINT AS accepted,
        water.* EXCLUDE (tow, time_bin, depth_bin, distance_bin, leg_bin), notice
    FROM water JOIN labels USING (tow) LEFT JOIN seen USING (tow, time_bin, depth_bin, distance_bin, leg_bin, label)
)
SELECT
    tow, label, bin_start, count, accepted, volume_m3,
    count / volume_m3 AS per_m3,
    poisson_low(count) / volume_m3 AS per_m3_low,
    poisson_high(count) / volume_m3 AS per_m3_high,
    * EXCLUDE (tow, label, bin_start, count, accepted, volume_m3)
FROM dense;

-- Each leg's mean between two depths. Every metre weighs the same, however long the vehicle stayed in it, and a leg
-- that missed over 5% of them has no mean. The interval is Dobson's, for a weighted sum of Poisson counts.
CREATE OR REPLACE MACRO leg_means(top_m, bottom_m, since := NULL) AS TABLE
WITH legs AS (
    SELECT
        tow, label, leg, direction, notice,
        min(bin_start) AS bin_start, avg(latitude) AS latitude, mean_longitude(longitude) AS longitude,
        count(*) / (ceil(bottom_m) - floor(top_m)) AS coverage,
        sum(count)::BIGINT AS n, sum(volume_m3) AS water_m3, bool_or(volume_estimated) AS volume_estimated,
        CASE WHEN coverage >= 0.95 THEN avg(per_m3) END AS mean,
        CASE WHEN n > 0 THEN sqrt(sum(count / volume_m3 ** 2) / n) / count(*) ELSE 1 / water_m3 END AS per_animal
    FROM concentration(metres := 1, by_leg := true, since := since)
    WHERE depth_m BETWEEN floor(top_m) AND ceil(bottom_m)
    GROUP BY tow, label, leg, direction, notice
)
SELECT
    tow, label, leg, direction, bin_start, latitude, longitude, coverage, n AS count, water_m3 AS volume_m3,
    mean AS per_m3,
    mean + greatest(-mean, per_animal * (poisson_low(n) - n)) AS per_m3_low,
    mean + per_animal * (poisson_high(n) - n) AS per_m3_high,
    volume_estimated, notice
FROM legs;

-- `pure` is the whole tow's.
CREATE OR REPLACE VIEW abundance AS
SELECT binned.* EXCLUDE (leg, direction), estimate, estimate_low, estimate_high, pure, living, model
FROM concentration(seconds := 60) AS binned JOIN community USING (tow, label);

CREATE OR REPLACE VIEW profile AS
SELECT binned.*, estimate, estimate_low, estimate_high, pure, living, model
FROM concentration(metres := 5, by_leg := true) AS binned JOIN community USING (tow, label);

CREATE OR REPLACE VIEW transect AS
SELECT binned.* EXCLUDE (leg, direction), estimate, estimate_low, estimate_high, pure, living, model
FROM concentration(kilometres := 1) AS binned JOIN community USING (tow, label);
