-- Animals per cubic metre. Every figure, on the page too, comes from the macro `concentration`.

-- The 95% limits of a Poisson count: exact (Garwood's) below 30, and Byar's formula, within 0.02%, from there on.
-- A corrected count need not be whole, and then lies between two of the exact ones.
CREATE OR REPLACE MACRO between_whole(limits, n) AS limits[floor(n)::BIGINT + 1] * (1 - n % 1) + limits[ceil(n)::BIGINT + 1] * (n % 1);

CREATE OR REPLACE MACRO poisson_low(n) AS CASE WHEN n <= 29 THEN between_whole([
    0, 0.025318, 0.24221, 0.61867, 1.0899, 1.6235, 2.2019, 2.8144, 3.4538, 4.1154, 4.7954, 5.4912, 6.2006, 6.9220,
    7.6539, 8.3954, 9.1454, 9.9031, 10.6679, 11.4392, 12.2165, 12.9993, 13.7873, 14.5800, 15.3773, 16.1787, 16.9841,
    17.7932, 18.6058, 19.4218
]::DOUBLE[], n) ELSE n * pow(1 - 1 / (9 * n) - 1.959964 / (3 * sqrt(n)), 3) END;

CREATE OR REPLACE MACRO poisson_high(n) AS CASE WHEN n <= 29 THEN between_whole([
    3.6889, 5.5716, 7.2247, 8.7673, 10.2416, 11.6683, 13.0595, 14.4227, 15.7632, 17.0848, 18.3904, 19.6820, 20.9616,
    22.2304, 23.4896, 24.7402, 25.9830, 27.2186, 28.4478, 29.6709, 30.8884, 32.1007, 33.3083, 34.5113, 35.7101,
    36.9049, 38.0960, 39.2836, 40.4678, 41.6488
]::DOUBLE[], n) ELSE (n + 1) * pow(1 - 1 / (9 * (n + 1)) + 1.959964 / (3 * sqrt(n + 1)), 3) END;

-- Student's t for a 95% interval: exact to 4 degrees of freedom, and within 0.3% from there on.
CREATE OR REPLACE MACRO student_t(df) AS CASE WHEN df <= 4 THEN ([12.7062, 4.3027, 3.1824, 2.7764]::DOUBLE[])[df::BIGINT]
    ELSE 1.959964 + 2.372272 / df + 2.822499 / df ** 2 + 2.555850 / df ** 3 END;

CREATE OR REPLACE MACRO mean_longitude(longitude) AS degrees(atan2(avg(sin(radians(longitude))), avg(cos(radians(longitude)))));

-- The water that counts, with its bin. A size that is NULL does not divide the tow.
CREATE OR REPLACE MACRO binned_slices(seconds, metres, kilometres, by_leg, since, until, of_tow) AS TABLE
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
    AND wanted(tow, of_tow)
    AND during(start_at, since, until);

-- A row for each class in each bin that was sampled: a zero is a row, and water that was not sampled is none.
-- The interval joins the error of classifying to that of sampling. The second is Poisson's or, if that is larger, the
-- scatter between the bin's legs. Legs count as replicates in bins that run through a whole tow.
CREATE OR REPLACE MACRO concentration(
    seconds := NULL, metres := NULL, kilometres := NULL, by_leg := false, since := NULL, until := NULL,
    replicates := NULL, of_tow := NULL
) AS TABLE
WITH binned AS MATERIALIZED (
    SELECT
        *,
        depth_m AS slice_depth_m,
        min(start_at) OVER (PARTITION BY tow_id, time_bin, depth_bin, distance_bin, leg_bin) AS bin,
        if(coalesce(replicates, coalesce(seconds, kilometres) IS NULL AND since IS NULL AND NOT by_leg), leg, NULL) AS replicate
    FROM binned_slices(seconds, metres, kilometres, by_leg, since, until, of_tow)
), water AS (
    SELECT
        tow_id, bin,
        coalesce(epoch_ms((any_value(time_bin) * seconds * 1000)::BIGINT), min(start_at)) AS bin_start,
        sum(frames) AS frames,
        sum(volume_m3) AS volume_m3,
        bool_or(volume_estimated) AS volume_estimated,
        CASE WHEN by_leg THEN any_value(leg_bin) END AS leg,
        CASE WHEN by_leg THEN any_value(direction) END AS direction,
        coalesce((any_value(depth_bin) + 0.5::DOUBLE) * metres, weighted_avg(depth_m, coalesce(frames, 1))) AS depth_m,
        round(min(slice_depth_m), 2) AS top_m,
        round(max(slice_depth_m), 2) AS bottom_m,
        coalesce((any_value(distance_bin) + 0.5::DOUBLE) * kilometres, avg(distance_m) / 1000) AS distance_km,
        avg(latitude) AS latitude,
        mean_longitude(longitude) AS longitude,
        weighted_avg(temperature_c, coalesce(frames, 1)) AS temperature_c,
        weighted_avg(salinity, coalesce(frames, 1)) AS salinity
    FROM binned
    GROUP BY tow_id, bin
), seen AS (
    SELECT
        binned.tow_id, bin, label, sum(count) AS count, sum(accepted) AS accepted, sum(estimate) AS estimate,
        sum(excess) AS excess, sum(shortfall) AS shortfall,
        sum(if(slice_at < sampled_until, count, 0)) AS covered_count,
        sum(if(slice_at < sampled_until, estimate, 0)) AS covered_estimate
    FROM binned
    JOIN slice_labels ON slice_labels.tow_id = binned.tow_id AND slice_at = start_at
    LEFT JOIN samples ON samples.tow_id = binned.tow_id
    GROUP BY ALL
), replicate_water AS (
    SELECT tow_id, bin, replicate, sum(volume_m3) AS v FROM binned WHERE replicate IS NOT NULL GROUP BY ALL
), replicate_sums AS (
    SELECT tow_id, bin, label, sum(estimate) AS y, sum(estimate ** 2) AS yy, sum(estimate * v) AS yv
    FROM (
        SELECT binned.tow_id, bin, replicate, label, sum(estimate) AS estimate
        FROM binned JOIN slice_labels ON slice_labels.tow_id = binned.tow_id AND slice_at = start_at
        WHERE replicate IS NOT NULL
        GROUP BY ALL
    )
    JOIN replicate_water USING (tow_id, bin, replicate)
    WHERE v > 0
    GROUP BY ALL
), replicated AS (
    SELECT tow_id, bin, count(*) AS legs, sum(v) AS v, sum(v ** 2) AS vv
    FROM replicate_water WHERE v > 0 GROUP BY ALL HAVING legs >= 3
), scattered AS (
    SELECT
        *,
        -- The standard error of a ratio, as a count in the whole bin.
        CASE WHEN legs > 0 AND y > 0 THEN
            student_t(legs - 1) * volume_m3 / v * sqrt(greatest(0, yy - 2 * y / v * yv + (y / v) ** 2 * vv) * legs / (legs - 1))
        ELSE 0 END AS scatter
    FROM corrected(water, seen) LEFT JOIN replicated USING (tow_id, bin) LEFT JOIN replicate_sums USING (tow_id, bin, label)
)
SELECT
    tow, label, bin_start, count::BIGINT AS count, accepted::BIGINT AS accepted,
    estimate, whole_low(estimate, below) AS estimate_low, whole_high(estimate, above, n) AS estimate_high, volume_m3,
    estimate / volume_m3 AS per_m3,
    greatest(0, estimate - sqrt(greatest(estimate - poisson_low(estimate), scatter) ** 2 + below ** 2)) / volume_m3 AS per_m3_low,
    (estimate + sqrt(greatest(poisson_high(estimate) - estimate, scatter) ** 2 + above ** 2)) / volume_m3 AS per_m3_high,
    frames, volume_estimated, leg, direction, depth_m, top_m, bottom_m, distance_km, latitude, longitude,
    temperature_c, salinity, notice
FROM scattered;

-- Each leg's mean between two depths. Every metre weighs the same, however long the vehicle stayed in it, and a leg
-- that missed over 5% of them has no mean. The interval is Dobson's, for a weighted sum of Poisson counts, joined to
-- the error of classifying the leg.
CREATE OR REPLACE MACRO leg_means(top_m, bottom_m, since := NULL, of_tow := NULL) AS TABLE
WITH metres AS (
    SELECT
        tow_id, leg AS bin, depth_bin, any_value(direction) AS direction, min(start_at) AS bin_start,
        sum(volume_m3) AS volume_m3, bool_or(volume_estimated) AS volume_estimated, avg(latitude) AS latitude,
        mean_longitude(longitude) AS longitude
    FROM binned_slices(NULL, 1, NULL, true, since, NULL, of_tow)
    WHERE depth_bin >= floor(top_m) AND depth_bin < ceil(bottom_m)
    GROUP BY tow_id, leg, depth_bin
), water AS (
    SELECT
        tow_id, bin, any_value(direction) AS direction, min(bin_start) AS bin_start, avg(latitude) AS latitude,
        mean_longitude(longitude) AS longitude, count(*) AS metres, sum(volume_m3) AS volume_m3,
        bool_or(volume_estimated) AS volume_estimated
    FROM metres
    GROUP BY tow_id, bin
), seen AS (
    SELECT
        metres.tow_id, bin, label, sum(count) AS count, sum(estimate) AS estimate, sum(excess) AS excess,
        sum(shortfall) AS shortfall,
        sum(if(slice_at < sampled_until, count, 0)) AS covered_count,
        sum(if(slice_at < sampled_until, estimate, 0)) AS covered_estimate,
        sum(estimate) AS uncorrected, sum(estimate / metres.volume_m3) AS weighted, sum(estimate / metres.volume_m3 ** 2) AS squares
    FROM binned_slices(NULL, 1, NULL, true, since, NULL, of_tow) AS binned
    JOIN metres ON metres.tow_id = binned.tow_id AND bin = leg AND metres.depth_bin = binned.depth_bin
    JOIN slice_labels ON slice_labels.tow_id = binned.tow_id AND slice_at = start_at
    LEFT JOIN samples ON samples.tow_id = binned.tow_id
    GROUP BY ALL
), means AS (
    SELECT
        *,
        metres / (ceil(bottom_m) - floor(top_m)) AS coverage,
        CASE WHEN coverage >= 0.95 AND volume_m3 > 0 THEN
            greatest(0, weighted / metres + (estimate - uncorrected) / volume_m3)
        END AS mean,
        if(uncorrected > 0, sqrt(squares / uncorrected) / metres, 1 / volume_m3) AS per_animal
    FROM corrected(water, seen)
)
SELECT
    tow, label, bin AS leg, direction, bin_start, latitude, longitude, coverage, count::BIGINT AS count, estimate, volume_m3,
    mean AS per_m3,
    mean - least(mean, per_animal * sqrt((estimate - poisson_low(estimate)) ** 2 + below ** 2)) AS per_m3_low,
    mean + per_animal * sqrt((poisson_high(estimate) - estimate) ** 2 + above ** 2) AS per_m3_high,
    volume_estimated, notice
FROM means;

-- ROIs by most likely class and by half an octave of equivalent diameter, in the water that counts.
CREATE OR REPLACE MACRO size_spectrum(since := NULL, until := NULL, of_tow := NULL) AS TABLE
WITH counted AS NOT MATERIALIZED (
    FROM slices WHERE excluded IS NULL AND wanted(tow, of_tow) AND during(start_at, since, until)
), water AS (
    SELECT tow_id, sum(volume_m3) AS volume_m3 FROM counted GROUP BY ALL
), seen AS (
    SELECT verdicts.tow_id, label, floor(log2(greatest(1, 4 * area_px / pi()))) AS size_class, count(*) AS count
    FROM verdicts
    JOIN roi_places USING (tow_id, captured_at)
    SEMI JOIN counted ON counted.tow_id = roi_places.tow_id AND start_at = slice_at
    WHERE folder_id IN (FROM folders_of(of_tow))
    GROUP BY ALL
)
SELECT
    tow, label, 2 ** (size_class / 2) AS from_px, from_px * sqrt(2) AS to_px, from_px * pixel_mm AS from_mm,
    to_px * pixel_mm AS to_mm, count, count / volume_m3 AS per_m3, per_m3 / (to_mm - from_mm) AS per_m3_per_mm, notice
FROM seen JOIN water USING (tow_id) JOIN tow_folders USING (tow_id) JOIN tow_models USING (tow_id, tow);

CREATE OR REPLACE VIEW sizes AS FROM size_spectrum();

-- `pure` is the whole tow's.
CREATE OR REPLACE VIEW abundance AS
SELECT binned.* EXCLUDE (leg, direction), pure, living, model
FROM concentration(seconds := 60) AS binned JOIN purity USING (tow, label);

CREATE OR REPLACE VIEW profile AS
SELECT binned.*, pure, living, model
FROM concentration(metres := 5, by_leg := true) AS binned JOIN purity USING (tow, label);

CREATE OR REPLACE VIEW transect AS
SELECT binned.* EXCLUDE (leg, direction), pure, living, model
FROM concentration(kilometres := 1) AS binned JOIN purity USING (tow, label);
