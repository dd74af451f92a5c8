/* Order statistics of each sensor. The twin of the gateway's features/quantiles.py. */
#ifndef HERDGATE_QUANTILES_H
#define HERDGATE_QUANTILES_H

#include "herdgate_window.h"

enum { HG_LEVELS = HG_LENGTH(HG_LEVEL_PERCENTS), HG_MEDIAN = HG_LEVELS / 2 };

/* Sorts the values, and gives their quantiles, interpolated as NumPy's are. */
static inline void hg_levels(float *values, int count, float levels[HG_LEVELS]) {
    hg_sort(values, count);
    for (int level = 0; level < HG_LEVELS; level++) {
        float place = HG_LEVEL_PERCENTS[level] / 100 * (float)(count - 1);
        int below = (int)place, above = below + 1 < count ? below + 1 : below;
        levels[level] = values[below] + (place - (float)below) * (values[above] - values[below]);
    }
}

/* The standard deviation of a series and the median size of its steps, which then take its place. */
static inline float *hg_spread_and_step(float *series, int count, float *features) {
    float mean = 0, variance = 0, levels[HG_LEVELS];
    for (int i = 0; i < count; i++) mean += (series[i] - series[0]) / (float)count;
    mean += series[0];
    for (int i = 0; i < count; i++) variance += (series[i] - mean) * (series[i] - mean) / (float)count;
    for (int i = 0; i + 1 < count; i++) series[i] = fabsf(series[i + 1] - series[i]);
    hg_levels(series, count - 1, levels);
    *features++ = hg_sqrt(variance);
    *features++ = levels[HG_MEDIAN];
    return features;
}

static inline float hg_distance(const float *a, const float *b) {
    float between[3] = {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    return hg_sqrt(hg_dot3(between, between));
}

/* The features of the sensor whose three channels begin at `first`. Returns where the next ones go. */
static inline float *hg_sensor_quantiles(const hg_window *window, int first, float noise, float *work,
                                         float *features) {
    const hg_sample *samples = window->samples;
    const int count = window->count;
    const float origin[3] = {0, 0, 0};
    float levels[3][HG_LEVELS], median[3], *spread = features;

    for (int i = 0; i < count; i++) work[i] = hg_distance(samples[i].values + first, origin);
    features = hg_spread_and_step(work, count, features);
    for (int axis = 0; axis < 3; axis++) {
        for (int i = 0; i < count; i++) work[i] = samples[i].values[first + axis];
        features = hg_spread_and_step(work, count, features);
        for (int i = 0; i < count; i++) work[i] = samples[i].values[first + axis];
        hg_levels(work, count, levels[axis]);
        median[axis] = levels[axis][HG_MEDIAN];
    }
    for (int i = 1; i < count; i++) work[i - 1] = hg_distance(samples[i].values + first, samples[i - 1].values + first);
    hg_levels(work, count - 1, features);
    features += HG_LEVELS;
    for (int i = 0; i < count; i++) work[i] = hg_distance(samples[i].values + first, median);
    hg_levels(work, count, features);
    features += HG_LEVELS;
    for (; spread < features; spread++) *spread = hg_log(*spread + noise);

    if (first == 0) { /* only the accelerometer gives its levels */
        for (int axis = 0; axis < 3; axis++) {
            for (int level = 0; level < HG_LEVELS; level++) *features++ = levels[axis][level];
        }
    }
    return features;
}

enum { HG_QUANTILES_FLOATS = HG_MAX_SAMPLES }; /* of `work` */

static inline void hg_quantiles(const hg_window *window, float *work, float *features) {
    for (int sensor = 0; sensor < HG_LENGTH(HG_SENSOR_NOISE); sensor++) {
        features = hg_sensor_quantiles(window, 3 * sensor, HG_SENSOR_NOISE[sensor], work, features);
    }
}

#endif
