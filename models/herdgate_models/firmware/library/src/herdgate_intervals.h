/* What was observed in each interval. The twin of the gateway's totals/intervals.py.
 *
 * A window may reach across the end of an interval, which then stays open until that window has closed. So two
 * intervals can be open at once, and never more, as no hop is longer than an interval. */
#ifndef HERDGATE_INTERVALS_H
#define HERDGATE_INTERVALS_H

#include "herdgate_classifier.h"

#define HG_SPAN_MS (1000U * HG_SPAN_S)

/* The sums of an interval. The first are the seconds of HG_GRAZING to HG_LYING. */
enum {
    HG_SAMPLED_S = HG_BEHAVIORS,
    HG_GRAVITY_G_S,
    HG_BELIEVED_S, /* the time in which the accelerometer read about 1 g */
    HG_ACTIVITY_S,
    HG_BEHAVIOR_KNOWN_S,
    HG_UNFAMILIAR_S,
    HG_POSTURE_KNOWN_S,
    HG_LYING_BOUTS,
    HG_SUMS
};

typedef struct {
    uint64_t end_ms; /* 0 if it holds nothing */
    uint8_t finished;
    float sums[HG_SUMS];
} hg_interval;

typedef struct {
    uint8_t interval_min;
    uint8_t upright; /* whether her last known posture was another than lying */
    hg_interval open[2];
} hg_intervals;

/* Adds to a sum what was observed in the `length_ms` before `end_ms`, shared among the intervals that it touches. */
static inline void hg_add(hg_intervals *intervals, uint64_t end_ms, uint32_t length_ms, int sum, float value) {
    const uint32_t interval_ms = 60000U * (uint32_t)intervals->interval_min;
    for (uint64_t from_ms = end_ms - length_ms; from_ms < end_ms;) {
        uint64_t number = from_ms / interval_ms, until_ms = (number + 1) * interval_ms;
        hg_interval *interval = &intervals->open[number % 2];
        if (interval->end_ms != until_ms) memset(interval, 0, sizeof *interval);
        interval->end_ms = until_ms;
        float share = (float)(uint32_t)((until_ms < end_ms ? until_ms : end_ms) - from_ms) / (float)length_ms;
        interval->sums[sum] += share * value;
        from_ms = until_ms;
    }
}

/* Adds the activity of a span. `counts` has room for three values a sample. */
static inline void hg_add_span(hg_intervals *intervals, const hg_window *span, uint64_t end_ms, uint32_t length_ms,
                               int16_t *counts) {
    enum { RANGE_G = 16, COUNTS_PER_G = 32768 / RANGE_G };
    if (span->count < 2) return;
    for (int i = 0; i < span->count; i++) {
        for (int axis = 0; axis < 3; axis++) {
            float scaled = hg_clip(span->samples[i].values[axis] * (float)COUNTS_PER_G, -32767, 32767);
            counts[3 * i + axis] = (int16_t)(scaled < 0 ? scaled - 0.5f : scaled + 0.5f);
        }
    }
    const float seconds = (float)length_ms / 1000 * span->cover;
    hg_imu imu = {1, HG_ACCELEROMETER, RANGE_G, 0}; /* its period cancels out below */
    hg_activity activity = {0, 0};
    hg_activity_add(&activity, &imu, counts, (size_t)span->count);

    hg_add(intervals, end_ms, length_ms, HG_SAMPLED_S, seconds);
    hg_add(intervals, end_ms, length_ms, HG_GRAVITY_G_S, seconds * span->gravity_g);
    if (activity.observed_s <= 0) return;
    hg_add(intervals, end_ms, length_ms, HG_BELIEVED_S, seconds);
    hg_add(intervals, end_ms, length_ms, HG_ACTIVITY_S, seconds * activity.sum / activity.observed_s);
}

static inline int hg_offers(const hg_head *head, int total) {
    for (int each = 0; each < head->classes; each++) {
        if (head->counts_toward[each] == total) return 1;
    }
    return 0;
}

/* Adds a window's state, for the `seconds` of its hop that were observed. */
static inline void hg_add_state(hg_intervals *intervals, const hg_state *state, int posture_known, float seconds) {
    const uint64_t end_ms = state->end_ms;
    if (state->behavior != HG_NONE) hg_add(intervals, end_ms, HG_HOP_MS, HG_BEHAVIOR_KNOWN_S, seconds);
    if (state->unfamiliar) hg_add(intervals, end_ms, HG_HOP_MS, HG_UNFAMILIAR_S, seconds);
    if (state->counts_toward != HG_NONE) hg_add(intervals, end_ms, HG_HOP_MS, state->counts_toward, seconds);
    if (!posture_known || !hg_offers(&HG_POSTURE_HEAD, HG_LYING)) return;
    hg_add(intervals, end_ms, HG_HOP_MS, HG_POSTURE_KNOWN_S, seconds);
    if (state->posture == HG_LYING) {
        hg_add(intervals, end_ms, HG_HOP_MS, HG_LYING, seconds);
        hg_add(intervals, end_ms, 1, HG_LYING_BOUTS, intervals->upright);
    }
    intervals->upright = state->posture != HG_LYING;
}

/* Marks the intervals that no window can add to any more, and forgets those that had no samples to speak of. */
static inline void hg_finish_intervals(hg_intervals *intervals, uint64_t now_ms) {
    for (hg_interval *interval = intervals->open; interval < intervals->open + 2; interval++) {
        if (!interval->end_ms || now_ms < interval->end_ms) continue;
        if (now_ms / HG_HOP_MS * HG_HOP_MS < interval->end_ms) continue;
        if (interval->sums[HG_SAMPLED_S] > 0) interval->finished = 1;
        else memset(interval, 0, sizeof *interval);
    }
}

static inline hg_totals hg_totals_of_sums(const float *sums, uint8_t interval_min) {
    hg_activity activity = {sums[HG_ACTIVITY_S], sums[HG_BELIEVED_S]};
    hg_totals totals = hg_totals_of(&activity, interval_min);
    /* Where the model knew less than half of what it saw, a few minutes would pass for a sick cow's. */
    int known = sums[HG_BEHAVIOR_KNOWN_S] > 0 && sums[HG_BEHAVIOR_KNOWN_S] >= sums[HG_UNFAMILIAR_S];
    for (int total = 0; total < HG_LYING; total++) {
        if (known && hg_offers(&HG_BEHAVIOR_HEAD, total)) totals.minutes[total] = sums[total] / 60;
    }
    if (HG_POSTURE_HEAD.classes && sums[HG_POSTURE_KNOWN_S] > 0) {
        totals.minutes[HG_LYING] = sums[HG_LYING] / 60;
        totals.lying_bouts = sums[HG_LYING_BOUTS];
    }
    totals.gravity_g = sums[HG_GRAVITY_G_S] / sums[HG_SAMPLED_S];
    return totals;
}

/* Takes out the earliest finished interval. Returns 0 if there is none. */
static inline int hg_take_interval(hg_intervals *intervals, hg_totals *totals) {
    hg_interval *interval = &intervals->open[0], *other = &intervals->open[1];
    if (other->finished && (!interval->finished || other->end_ms < interval->end_ms)) interval = other;
    if (!interval->finished) return 0;
    *totals = hg_totals_of_sums(interval->sums, intervals->interval_min);
    totals->start_s = (uint32_t)(interval->end_ms / 1000) - 60U * (uint32_t)intervals->interval_min;
    memset(interval, 0, sizeof *interval);
    return 1;
}

#endif
