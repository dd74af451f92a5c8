/* A window of samples: its rate, how much of its time it covers, and whether it can be believed.
 * The twin of the gateway's features/windows.py and motion.py, and of `_about` in features/imu.py. */
#ifndef HERDGATE_WINDOW_H
#define HERDGATE_WINDOW_H

#include "herdgate_math.h"
#include "herdgate_recipe.h"

typedef struct {
    uint32_t time_ms; /* the low bits of its time, which are enough for differences */
    float values[HG_CHANNELS];
} hg_sample;

typedef struct {
    const hg_sample *samples;
    int count;
    uint64_t first_ms; /* the time of its first sample */
    float rate_hz;     /* with gaps left out; 0 with fewer than two samples */
    float cover;       /* the share of its length that has samples */
} hg_window;

static inline float hg_rate_hz(const hg_sample *samples, int count) {
    if (count < 2) return 0;
    uint32_t total_ms = samples[count - 1].time_ms - samples[0].time_ms;
    uint32_t longest_step_ms = 5 * total_ms / (2 * (uint32_t)(count - 1)); /* 2.5 times the mean step */
    int steps = count - 1;
    for (int i = 1; i < count; i++) {
        uint32_t step_ms = samples[i].time_ms - samples[i - 1].time_ms;
        if (step_ms > longest_step_ms) {
            total_ms -= step_ms;
            steps--;
        }
    }
    return 1000 * (float)steps / (float)total_ms;
}

/* The window of `length_ms` before `end_ms`, among samples that all come before that end. */
static inline hg_window hg_window_of(const hg_sample *samples, int count, uint64_t end_ms, uint32_t length_ms) {
    for (; count && (uint32_t)end_ms - samples->time_ms > length_ms; count--) samples++;
    hg_window window = {samples, count, 0, hg_rate_hz(samples, count), 0};
    if (count < 2) return window;
    window.first_ms = end_ms - ((uint32_t)end_ms - samples->time_ms);
    /* One sample short is still a whole window: the rate need not divide its length. */
    float expected = window.rate_hz * (float)length_ms / 1000;
    window.cover = (float)(count + 1) >= expected + 1e-3f ? 1 : (float)count / expected;
    return window;
}

/* What the accelerometer reads of gravity, which should be near 1 g. A head that swings shortens the mean
 * vector, and one that shakes lengthens the samples, so any value between the two will do. */
static inline float hg_gravity_g(const hg_window *window) {
    float sum[3] = {0, 0, 0}, squares = 0, n = (float)window->count;
    for (int i = 0; i < window->count; i++) {
        const float *values = window->samples[i].values;
        for (int axis = 0; axis < 3; axis++) sum[axis] += values[axis];
        squares += hg_dot3(values, values);
    }
    return hg_clip(1, hg_sqrt(hg_dot3(sum, sum)) / n, hg_sqrt(squares / n));
}

/* Whether a model may see the window. */
static inline int hg_is_usable(const hg_window *window) {
    if (window->count < HG_FEWEST_SAMPLES || window->cover < HG_LEAST_COVER) return 0;
    float gravity_g = hg_gravity_g(window);
    return gravity_g > HG_BELIEVABLE_G[0] && gravity_g < HG_BELIEVABLE_G[1];
}

#endif
