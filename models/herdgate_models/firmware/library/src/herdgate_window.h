/* A window of samples: its rate, how much of its time it covers, and whether it can be believed.
 * The twin of the gateway's features/windows.py and motion.py, and of `_about` in features/imu.py. */
#ifndef HERDGATE_WINDOW_H
#define HERDGATE_WINDOW_H

#include "herdgate_math.h"
#include "herdgate_recipe.h"

typedef struct {
    float values[HG_CHANNELS];
} hg_sample;

/* The samples that the open windows need. A stamp is the low bits of a time in milliseconds. */
typedef struct {
    int count;
    hg_sample samples[HG_MAX_SAMPLES];
    hg_stamp stamps[HG_MAX_SAMPLES];
} hg_buffer;

typedef struct {
    const hg_sample *samples;
    int count;
    uint64_t first_ms; /* the time of its first sample */
    float rate_hz;     /* with gaps left out. This and the rest are 0 with fewer than two samples */
    float cover;       /* the share of its length that has samples */
    float gravity_g;
} hg_window;

static inline uint32_t hg_ms_between(hg_stamp earlier, hg_stamp later) { return (hg_stamp)(later - earlier); }

static inline float hg_rate_hz(const hg_stamp *stamps, int count) {
    uint32_t steps = (uint32_t)count - 1, total_ms = hg_ms_between(stamps[0], stamps[steps]);
    const uint32_t longest_step_ms = 5 * total_ms / (2 * steps); /* 2.5 times the mean step */
    for (int i = 1; i < count; i++) {
        uint32_t step_ms = hg_ms_between(stamps[i - 1], stamps[i]);
        if (step_ms > longest_step_ms) {
            total_ms -= step_ms;
            steps--;
        }
    }
    return 1000 * (float)steps / (float)total_ms;
}

/* What the accelerometer reads of gravity, which should be near 1 g. A head that swings shortens the mean
 * vector, and one that shakes lengthens the samples, so any value between the two will do. */
static inline float hg_gravity_g(const hg_sample *samples, int count) {
    float sum[3] = {0, 0, 0}, squares = 0;
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) {
            float value = samples[i].values[axis];
            sum[axis] += value;
            squares += value * value;
        }
    }
    return hg_clip(1, hg_sqrt(hg_dot3(sum, sum)) / (float)count, hg_sqrt(squares / (float)count));
}

/* Finds the window of `length_ms` before `end_ms`. All samples in the buffer must come before that end. */
static inline void hg_cut_window(hg_window *window, const hg_buffer *buffer, uint64_t end_ms, uint32_t length_ms) {
    int first = 0;
    while (first < buffer->count && hg_ms_between(buffer->stamps[first], (hg_stamp)end_ms) > length_ms) first++;
    memset(window, 0, sizeof *window);
    window->samples = buffer->samples + first;
    window->count = buffer->count - first;
    if (window->count < 2) return;
    window->first_ms = end_ms - hg_ms_between(buffer->stamps[first], (hg_stamp)end_ms);
    window->rate_hz = hg_rate_hz(buffer->stamps + first, window->count);
    window->gravity_g = hg_gravity_g(window->samples, window->count);
    /* One sample short is still a whole window: the rate need not divide its length. */
    float expected = window->rate_hz * (float)length_ms / 1000;
    window->cover = (float)(window->count + 1) >= expected + 1e-3f ? 1 : (float)window->count / expected;
}

/* Whether a model may see the window. */
static inline int hg_is_usable(const hg_window *window) {
    if (window->count < HG_FEWEST_SAMPLES || window->cover < HG_LEAST_COVER - 1e-5f) return 0;
    return window->gravity_g > HG_BELIEVABLE_G[0] && window->gravity_g < HG_BELIEVABLE_G[1];
}

#endif
