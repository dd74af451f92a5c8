/* Behavior on the collar: samples in, states and interval totals out, as the gateway would give them.
 * This is the header to include. It is C99 or C++, and allocates nothing.
 *
 *     static hg_monitor monitor;
 *     if (!hg_self_check(&monitor)) fail();
 *     hg_monitor_start(&monitor, 15);
 *
 * and then, for each sample:
 *
 *     if (hg_monitor_add(&monitor, unix_ms, sample)) show(monitor.state);
 *     while (hg_monitor_take(&monitor, &totals)) send(&totals);
 */
#ifndef HERDGATE_MONITOR_H
#define HERDGATE_MONITOR_H

#include "herdgate_golden.h"
#include "herdgate_intervals.h"

typedef struct {
    hg_state state;    /* of the last window that closed */
    uint32_t too_fast; /* samples that had no room, as the sensor is faster than HG_SENSOR_HZ */

    /* The rest is the monitor's own. The work space is here so that the stack stays small for any model. */
    uint64_t reached_ms;                 /* no sample may be earlier */
    uint64_t span_end_ms, window_end_ms; /* of those that are open, or 0 */
    int count;
    hg_sample samples[HG_MAX_SAMPLES];
    hg_classifier classifier;
    hg_intervals intervals;
    union {
        float floats[HG_WORK_FLOATS];
        int16_t counts[3 * HG_MAX_SAMPLES];
    } work;
} hg_monitor;

/* Returns 0 if the interval is shorter than the time between windows. */
static inline int hg_monitor_start(hg_monitor *monitor, uint8_t interval_min) {
    int fits = 60000U * (uint32_t)interval_min >= HG_HOP_MS;
    memset(monitor, 0, sizeof *monitor);
    monitor->state = hg_unknown_state(0);
    monitor->intervals.interval_min = fits ? interval_min : 60; /* which fits any model */
    return fits;
}

/* Closes what has ended by `now_ms`, for when time passes without samples. None that is earlier counts after it.
 * Returns 1 if there is a new state. */
static inline int hg_monitor_advance(hg_monitor *monitor, uint64_t now_ms) {
    const uint64_t span_end_ms = monitor->span_end_ms, end_ms = monitor->window_end_ms;
    const int window_closes = end_ms && now_ms >= end_ms;
    if (span_end_ms && now_ms >= span_end_ms) {
        hg_window span = hg_window_of(monitor->samples, monitor->count, span_end_ms, 1000 * HG_SPAN_S);
        hg_add_span(&monitor->intervals, &span, span_end_ms, monitor->work.counts);
        monitor->span_end_ms = 0;
    }
    if (window_closes) {
        hg_window window = hg_window_of(monitor->samples, monitor->count, end_ms, HG_WINDOW_MS);
        monitor->state = hg_classify(&monitor->classifier, &window, end_ms, monitor->work.floats);
        int posture_known = monitor->classifier.posture.end_ms == end_ms;
        hg_add_state(&monitor->intervals, &monitor->state, posture_known, window.cover * HG_HOP_MS / 1000);
        monitor->window_end_ms = 0;
    }
    hg_finish_intervals(&monitor->intervals, now_ms);
    if (now_ms > monitor->reached_ms) monitor->reached_ms = now_ms;
    return window_closes;
}

/* Closes everything, as at the end of a recording. Samples may then start again from any time. */
static inline int hg_monitor_finish(hg_monitor *monitor) {
    int closed = hg_monitor_advance(monitor, ~(uint64_t)0);
    monitor->reached_ms = 0;
    monitor->count = 0;
    return closed;
}

static inline void hg_forget_samples(hg_monitor *monitor, int oldest) {
    monitor->count -= oldest;
    for (int i = 0; i < monitor->count; i++) monitor->samples[i] = monitor->samples[i + oldest];
}

/* Opens the span and the window that `time_ms` is in, and keeps only the samples that they need. */
static inline void hg_open(hg_monitor *monitor, uint64_t time_ms) {
    monitor->span_end_ms = (time_ms / (1000 * HG_SPAN_S) + 1) * (1000 * HG_SPAN_S);
    monitor->window_end_ms = (time_ms / HG_HOP_MS + 1) * HG_HOP_MS;
    int oldest = 0;
    for (; oldest < monitor->count; oldest++) {
        uint32_t sample_ms = monitor->samples[oldest].time_ms;
        if ((uint32_t)monitor->span_end_ms - sample_ms <= 1000 * HG_SPAN_S) break;
        if ((uint32_t)monitor->window_end_ms - sample_ms <= HG_WINDOW_MS) break;
    }
    hg_forget_samples(monitor, oldest);
}

/* Takes a sample, with the channels of HG_CHANNEL_NAMES. Returns 1 if there is a new state.
 * A sample that is not later than the last is dropped, unless the clock was set back by over an hour. */
static inline int hg_monitor_add(hg_monitor *monitor, uint64_t time_ms, const float values[HG_CHANNELS]) {
    int set_back = time_ms + HG_JUMP_MS < monitor->reached_ms;
    if (time_ms < monitor->reached_ms && !set_back) return 0;
    int closed = set_back ? hg_monitor_finish(monitor) : hg_monitor_advance(monitor, time_ms);

    hg_sample sample;
    sample.time_ms = (uint32_t)time_ms;
    for (int channel = 0; channel < HG_CHANNELS; channel++) {
        if (!isfinite(values[channel])) return closed;
        sample.values[channel] = values[channel];
    }
    if (!monitor->span_end_ms || !monitor->window_end_ms) hg_open(monitor, time_ms);
    if (monitor->count == HG_MAX_SAMPLES) {
        hg_forget_samples(monitor, 1);
        monitor->too_fast++;
    }
    monitor->samples[monitor->count++] = sample;
    monitor->reached_ms = time_ms + 1;
    return closed;
}

/* Gives each finished interval once, the earliest first, and 0 if there is none. Call it after each sample. */
static inline int hg_monitor_take(hg_monitor *monitor, hg_totals *totals) {
    return hg_take_interval(&monitor->intervals, totals);
}

static inline int hg_agree(const float *values, const float *expected, int count) {
    for (int i = 0; i < count; i++) {
        if (!(fabsf(values[i] - expected[i]) <= HG_TOLERANCE * (1 + fabsf(expected[i])))) return 0;
    }
    return 1;
}

/* A head gets the gateway's own features, so that no rounding can send it down another branch of a tree. */
static inline int hg_head_agrees(const hg_head *head, const float *features, const float *chances, float *work) {
    for (int input = 0; input < head->inputs; input++) work[input] = features[head->columns[input] % HG_FEATURES];
    return !head->classes || hg_agree(head->run(work), chances, head->classes);
}

/* Whether this build gives the gateway's features and chances for the golden windows.
 * It uses the monitor's memory, so call it before hg_monitor_start. */
static inline int hg_self_check(hg_monitor *monitor) {
    float *work = monitor->work.floats, *features = monitor->classifier.features[0];
    for (const hg_golden *golden = HG_GOLDEN; golden < HG_GOLDEN + HG_LENGTH(HG_GOLDEN); golden++) {
        for (int i = 0; i < golden->count; i++) {
            monitor->samples[i].time_ms = (uint32_t)i * golden->period_ms;
            for (int channel = 0; channel < HG_CHANNELS; channel++) {
                monitor->samples[i].values[channel] = HG_GOLDEN_UNIT * (float)golden->samples[i * HG_CHANNELS + channel];
            }
        }
        hg_window window = hg_window_of(monitor->samples, golden->count, HG_WINDOW_MS, HG_WINDOW_MS);
        hg_fill(features, HG_FEATURES, NAN);
        hg_features(&window, work, features);
        if (!hg_agree(features, golden->features, HG_FEATURES)) return 0;
        if (!hg_head_agrees(&HG_BEHAVIOR_HEAD, golden->features, golden->behavior, work)) return 0;
        if (!hg_head_agrees(&HG_POSTURE_HEAD, golden->features, golden->posture, work)) return 0;
    }
    return 1;
}

#endif
