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
 *     while (hg_monitor_take(&monitor, &totals)) hg_sender_add(&sender, &totals);
 */
#ifndef HERDGATE_MONITOR_H
#define HERDGATE_MONITOR_H

#include "herdgate_intervals.h"
#include "herdgate_self_check.h"
#include "herdgate_sender.h"

#define HG_STALE_MS 60000U /* samples may wait this long in a sensor's queue */

typedef struct {
    hg_state state;    /* of the last window that closed */
    uint32_t too_fast; /* samples that had no room, as the sensor is faster than HG_SENSOR_HZ */

    /* The rest is the monitor's own. The work space is here so that the stack stays small for any model. */
    uint64_t reached_ms;                 /* no sample may be earlier */
    uint64_t span_end_ms, window_end_ms; /* of those that are open, or 0 */
    hg_buffer buffer;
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
    hg_make_unknown(&monitor->state, 0);
    monitor->intervals.interval_min = fits ? interval_min : 60; /* which fits any model */
    return fits;
}

/* Closes what has ended by `now_ms`, for when time passes without samples. None that is earlier counts after it.
 * Returns 1 if there is a new state. */
static inline int hg_monitor_advance(hg_monitor *monitor, uint64_t now_ms) {
    const uint64_t span_end_ms = monitor->span_end_ms, end_ms = monitor->window_end_ms;
    const int span_closes = span_end_ms && now_ms >= span_end_ms, window_closes = end_ms && now_ms >= end_ms;
    hg_window window;
    if (span_closes) {
        hg_cut_window(&window, &monitor->buffer, span_end_ms, HG_SPAN_MS);
        hg_add_span(&monitor->intervals, &window, span_end_ms, HG_SPAN_MS, monitor->work.counts);
        monitor->span_end_ms = 0;
    }
    if (window_closes) {
        int is_the_span = span_closes && end_ms == span_end_ms && HG_WINDOW_MS == HG_SPAN_MS;
        if (!is_the_span) hg_cut_window(&window, &monitor->buffer, end_ms, HG_WINDOW_MS);
        hg_classify(&monitor->classifier, &window, end_ms, monitor->work.floats, &monitor->state);
        hg_add_state(&monitor->intervals, &monitor->state, monitor->classifier.posture_known,
                     window.cover * HG_HOP_MS / 1000);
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
    monitor->buffer.count = 0;
    return closed;
}

/* Opens the span and the window that `time_ms` is in, and keeps only the samples that they need. */
static inline void hg_open(hg_monitor *monitor, uint64_t time_ms) {
    hg_buffer *buffer = &monitor->buffer;
    /* After a long gap, stamps could pass for recent ones. */
    const uint64_t needed_until_ms = monitor->state.end_ms + HG_MAX(HG_WINDOW_MS, HG_SPAN_MS);
    if (!monitor->window_end_ms && time_ms >= needed_until_ms) buffer->count = 0;
    monitor->span_end_ms = (time_ms / HG_SPAN_MS + 1) * HG_SPAN_MS;
    monitor->window_end_ms = (time_ms / HG_HOP_MS + 1) * HG_HOP_MS;
    int kept = 0;
    for (int i = 0; i < buffer->count; i++) {
        int in_span = hg_ms_between(buffer->stamps[i], (hg_stamp)monitor->span_end_ms) <= HG_SPAN_MS;
        int in_window = hg_ms_between(buffer->stamps[i], (hg_stamp)monitor->window_end_ms) <= HG_WINDOW_MS;
        if (!in_span && !in_window) continue;
        buffer->samples[kept] = buffer->samples[i];
        buffer->stamps[kept++] = buffer->stamps[i];
    }
    buffer->count = kept;
}

/* A sample that is alone in its span shows no motion. It is measured together with the next, and stands for the
 * time until then. The twin of the gateway's features/lone_samples.py. */
static inline void hg_pair_lone_sample(hg_monitor *monitor, uint64_t next_ms, const hg_sample *next) {
    hg_window span;
    const uint64_t start_ms = monitor->span_end_ms - HG_SPAN_MS, until_ms = next_ms / HG_SPAN_MS * HG_SPAN_MS;
    if (!monitor->span_end_ms || until_ms <= start_ms || until_ms - start_ms > HG_LONE_GAP_MS) return;
    hg_cut_window(&span, &monitor->buffer, monitor->span_end_ms, HG_SPAN_MS);
    if (span.count != 1) return;
    const hg_sample samples[2] = {span.samples[0], *next};
    const hg_window pair = {samples, 2, 0, 0, 1, hg_gravity_g(samples, 2)};
    hg_add_span(&monitor->intervals, &pair, until_ms, (uint32_t)(until_ms - start_ms), monitor->work.counts);
}

/* Takes a sample, with the channels of HG_CHANNEL_NAMES. Returns 1 if there is a new state.
 * A sample that is not later than the last is dropped, unless the clock was set back by over an hour.
 * So is one with a value that is not a number. */
static inline int hg_monitor_add(hg_monitor *monitor, uint64_t time_ms, const float values[HG_CHANNELS]) {
    hg_sample sample;
    int is_sound = 1, closed = 0;
    for (int channel = 0; channel < HG_CHANNELS; channel++) {
        sample.values[channel] = values[channel];
        if (!hg_is_number(values[channel])) is_sound = 0;
    }
    if (time_ms < monitor->reached_ms) {
        if (monitor->reached_ms - time_ms <= HG_JUMP_MS) return 0;
        closed = hg_monitor_finish(monitor);
    } else if (time_ms >= monitor->span_end_ms || time_ms >= monitor->window_end_ms) {
        if (HG_SENSOR_HZ < 1 && is_sound) hg_pair_lone_sample(monitor, time_ms, &sample);
        closed = hg_monitor_advance(monitor, time_ms);
    }
    if (!is_sound) return closed;
    if (!monitor->span_end_ms || !monitor->window_end_ms) hg_open(monitor, time_ms);
    hg_buffer *buffer = &monitor->buffer;
    if (buffer->count < HG_MAX_SAMPLES) {
        buffer->samples[buffer->count] = sample;
        buffer->stamps[buffer->count++] = (hg_stamp)time_ms;
    } else {
        monitor->too_fast++;
    }
    monitor->reached_ms = time_ms + 1;
    return closed;
}

/* Gives each finished interval once, the earliest first, and 0 if there is none. Call it after each sample. */
static inline int hg_monitor_take(hg_monitor *monitor, hg_totals *totals) {
    return hg_take_interval(&monitor->intervals, totals);
}

/* What an uplink at `now_ms` says of her behavior: the last state, unless the samples have stopped since. */
static inline hg_now hg_monitor_now(const hg_monitor *monitor, uint64_t now_ms) {
    const hg_state *state = &monitor->state;
    hg_now now = hg_now_unknown();
    if (now_ms > state->end_ms + HG_HOP_MS + HG_STALE_MS) return now;
    now.window_s = (float)HG_WINDOW_MS / 1000;
    if (state->posture != HG_NONE) now.lying = state->posture == HG_LYING;
    if (state->behavior != HG_NONE) {
        now.behavior = state->counts_toward == HG_NONE ? (int)HG_OTHER : state->counts_toward;
        now.confidence = state->confidence;
    }
    return now;
}

/* Whether this build gives the gateway's features and chances for the golden windows.
 * It uses the monitor's memory, so call it before hg_monitor_start. */
static inline int hg_self_check(hg_monitor *monitor) {
    for (int each = 0; each < HG_LENGTH(HG_GOLDEN); each++) {
        float *features = monitor->classifier.features[0];
        if (!hg_agrees_on(&HG_GOLDEN[each], &monitor->buffer, features, monitor->work.floats)) return 0;
    }
    return 1;
}

#endif
