-- The corrected count and its 95% interval. docs/methods.md gives the reasons.

-- A reviewer's decision that stands, for each ROI that has been given a name.
CREATE OR REPLACE VIEW decided AS
SELECT
    tow, within_tow, name, arg_max(label, batch) AS label, arg_max(reviewer, batch) AS reviewer,
    arg_max(decided_at, batch) AS decided_at, bool_or(purpose = 'random') AS sampled
FROM decisions
WHERE undone_at IS NULL AND label IS NOT NULL
GROUP BY ALL;

CREATE OR REPLACE VIEW reviews AS
SELECT
    source || '/' || within_tow || '/' || name AS path, tow, captured_at, decided.label, verdicts.label AS model_label,
    probability, sampled, reviewer, decided_at
FROM decided JOIN tow_folders USING (tow) JOIN verdicts USING (tow_id, within_tow, name);

CREATE OR REPLACE VIEW slice_labels AS
SELECT tow_id, slice_at, label, count, accepted, eighths / 8 AS estimate, excess / 8 AS excess, shortfall / 8 AS shortfall
FROM slice_counts JOIN tow_models USING (tow_id) JOIN classes USING (model_id, class_index);

-- The variance of the errors that do not average out: doubtful ROIs that all lean one way, and rates that validation
-- could not pin down.
CREATE OR REPLACE MACRO bias_variance(doubt, missed, leaked) AS (2 * doubt) ** 2 + missed ** 2 + leaked ** 2;

-- A tow's random sample stands for the tow as far as it had come when it was drawn.
CREATE OR REPLACE VIEW samples AS
SELECT tow_id, sum(rois) AS sampled_n, max(minute_end) AS sampled_until FROM sample_residuals GROUP BY ALL;

-- What the sample says of each class. The model's own error and the sample's are weighed by their variances.
CREATE OR REPLACE VIEW sample_checks AS
WITH covered AS (
    SELECT tow_id, label, sum(count) AS count, sum(estimate) AS estimate, sum(excess) AS excess, sum(shortfall) AS shortfall
    FROM slice_labels JOIN samples USING (tow_id)
    WHERE slice_at < sampled_until
    GROUP BY ALL
), errors AS (
    SELECT tow_id, label, sum(residual) AS total, sum(residual ** 2) AS squares
    FROM sample_residuals JOIN tow_models USING (tow_id) JOIN classes USING (model_id, class_index)
    GROUP BY ALL
), measured AS (
    SELECT
        tow_id, label, sampled_n,
        sum(covered.count) OVER (PARTITION BY tow_id) AS covered_n,
        coalesce(covered.estimate, 0) AS counted,
        (covered_n - sampled_n) * coalesce(total, 0) / sampled_n AS error,
        -- One error more than was seen, so that a clean sample does not claim to be exact.
        (covered_n - sampled_n) * covered_n * (coalesce(squares - total ** 2 / sampled_n, 0) + 1) / sampled_n ** 2 AS noise,
        bias_variance(coalesce(excess, 0), miss_sd * counted, leak_sd * (covered_n - counted)) AS own_low,
        bias_variance(coalesce(shortfall, 0), miss_sd * counted, 0) AS own_high
    FROM samples JOIN labels USING (tow_id) LEFT JOIN covered USING (tow_id, label) LEFT JOIN errors USING (tow_id, label)
), weighed AS (
    -- Where the sample contradicts the model, the model's error was larger than it knew.
    SELECT
        *,
        greatest(own_low, error ** 2 - noise) AS low,
        greatest(own_high, error ** 2 - noise) AS high,
        if(noise > 0, low / (low + noise), 1) AS gain_low,
        if(noise > 0, high / (high + noise), 1) AS gain_high
    FROM measured
)
SELECT
    tow_id, label, covered_n, sampled_n, gain_low, gain_high,
    if(error < 0 AND counted > 0, least(1, -gain_low * error / counted), 0) AS taken_share,
    if(error > 0, gain_high * error / covered_n, 0) AS added_share,
    low - own_low AS surprise_low,
    high - own_high AS surprise_high
FROM weighed;

-- Half the interval of a bin with `n` ROIs, of which the sample covers `covered`. It tells less of a part than of all.
CREATE OR REPLACE MACRO half_interval(doubt, bias, n, covered, covered_n, sampled_n, gain, surprise) AS
1.959964 * sqrt(doubt + (bias + coalesce(surprise * (covered / covered_n) ** 2, 0)) * greatest(0, 1 - coalesce(
    gain * covered / greatest(n, covered_n) + sampled_n / covered_n * (covered / n - covered / greatest(n, covered_n)), 0
)));

-- A row for each class of each of `water`'s bins. `seen` has a row for each tow_id, bin and label that has anything: its
-- count, estimate, excess and shortfall, and the count and estimate of the part that a sample covers.
-- `below` and `above` are the interval's two halves.
CREATE OR REPLACE MACRO corrected(water, seen) AS TABLE
WITH totals AS (
    SELECT tow_id, bin, sum(count)::DOUBLE AS n, sum(covered_count)::DOUBLE AS covered FROM query_table(seen) GROUP BY ALL
), bins AS (
    SELECT
        labels.*, own.* EXCLUDE (tow_id), coalesce(n, 0) AS n, coalesce(covered, 0) AS covered,
        coalesce(COLUMNS(sums.* EXCLUDE (tow_id, bin, label))::DOUBLE, 0)
    FROM query_table(water) AS own
    LEFT JOIN totals USING (tow_id, bin)
    JOIN labels USING (tow_id)
    LEFT JOIN query_table(seen) AS sums USING (tow_id, bin, label)
)
SELECT
    bins.* EXCLUDE (estimate, excess, shortfall, covered_count, covered_estimate, covered),
    bins.estimate + coalesce(added_share * covered - taken_share * covered_estimate, 0) AS estimate,
    half_interval(
        excess, bias_variance(excess, miss_sd * bins.estimate, leak_sd * (n - bins.estimate)),
        nullif(n, 0), covered, covered_n, sampled_n, gain_low, surprise_low
    ) AS below,
    half_interval(
        shortfall, bias_variance(shortfall, miss_sd * bins.estimate, 0),
        nullif(n, 0), covered, covered_n, sampled_n, gain_high, surprise_high
    ) AS above
FROM bins LEFT JOIN sample_checks USING (tow_id, label);

-- A true count is whole, so the limits are rounded outwards.
CREATE OR REPLACE MACRO whole_low(estimate, below) AS least(estimate, greatest(0, floor(estimate - below + 0.05)));
CREATE OR REPLACE MACRO whole_high(estimate, above, n) AS greatest(estimate, least(n, ceil(estimate + above - 0.05)));

CREATE OR REPLACE MACRO tow_estimates(of_tow := NULL) AS TABLE
WITH whole_tows AS (
    SELECT tow_id, 0 AS bin FROM tow_folders WHERE wanted(tow, of_tow)
), seen AS (
    SELECT
        tow_id, 0 AS bin, label, sum(count) AS count, sum(estimate) AS estimate, sum(excess) AS excess,
        sum(shortfall) AS shortfall,
        sum(if(slice_at < sampled_until, count, 0)) AS covered_count,
        sum(if(slice_at < sampled_until, estimate, 0)) AS covered_estimate
    FROM slice_labels LEFT JOIN samples USING (tow_id)
    WHERE tow_id IN (SELECT tow_id FROM tow_folders WHERE wanted(tow, of_tow))
    GROUP BY tow_id, label
)
SELECT tow_id, label, estimate, whole_low(estimate, below) AS estimate_low, whole_high(estimate, above, n) AS estimate_high
FROM corrected(whole_tows, seen);

-- A window is distrusted while it holds a step with faulty pictures, and a tow once such steps hold a fifth of its ROIs.
CREATE OR REPLACE VIEW pictures AS
SELECT
    tow, step_end, n, fault, discarded_share, expected_share, light, sharpness, size, speck_share,
    coalesce(max(in_windows_until) FILTER (fault != 'none') OVER so_far > step_end, false) AS window_distrusted,
    coalesce(sum(n) FILTER (fault != 'none') OVER whole_tow > sum(n) OVER whole_tow / 5, false) AS tow_distrusted,
    tow_id
FROM picture_steps JOIN tow_folders USING (tow_id)
WINDOW so_far AS (PARTITION BY tow_id, tow ORDER BY step_end), whole_tow AS (PARTITION BY tow_id, tow);

CREATE OR REPLACE VIEW shift AS
SELECT
    tow_models.tow, window_end, shifts.n, bray_curtis, threshold, shifts.discarded_share, fault AS picture_fault,
    CASE WHEN window_distrusted THEN 'pictures' WHEN bray_curtis >= 0.25 THEN 'community' WHEN bray_curtis < 0.25 THEN 'nothing' END
        AS changed,
    notice
FROM shifts
JOIN tow_models USING (tow_id)
LEFT JOIN pictures ON pictures.tow_id = shifts.tow_id AND step_end = window_end
WHERE window_end IS NOT NULL;

-- `pure` is NULL for a class that is not living, and while the tow has too few ROIs to tell.
CREATE OR REPLACE VIEW purity AS
WITH counted AS (
    SELECT tow_id, label, count(*) AS count, count(*) FILTER (accepted) AS accepted FROM verdicts GROUP BY ALL
)
SELECT
    tow_id, tow, label,
    coalesce(counted.count, 0) AS count,
    coalesce(counted.accepted, 0) AS accepted,
    CASE WHEN living AND threshold IS NOT NULL THEN
        coalesce(counted.accepted, 0) > threshold AND tow_id NOT IN (SELECT tow_id FROM pictures WHERE tow_distrusted)
    END AS pure,
    living, model, notice
FROM labels
LEFT JOIN counted USING (tow_id, label)
LEFT JOIN (FROM shifts WHERE window_end IS NULL) USING (tow_id);

CREATE OR REPLACE VIEW community AS
SELECT tow, label, count, accepted, estimate, estimate_low, estimate_high, pure, living, model, notice
FROM purity JOIN tow_estimates() USING (tow_id, label);
