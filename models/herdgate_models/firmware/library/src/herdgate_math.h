/* The arithmetic that the features and the models share. Everything is in single precision. */
#ifndef HERDGATE_MATH_H
#define HERDGATE_MATH_H

#include <math.h>
#include <string.h>

#include "herdgate.h"

#define HG_LENGTH(array) ((int)(sizeof(array) / sizeof(array)[0]))

static inline float hg_min(float a, float b) { return a < b ? a : b; }

static inline float hg_max(float a, float b) { return a > b ? a : b; }

static inline float hg_clip(float value, float low, float high) { return hg_min(hg_max(value, low), high); }

static inline float hg_dot3(const float *a, const float *b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

static inline float hg_hypot(float a, float b) { return hg_sqrt(a * a + b * b); }

static inline float hg_highest(const float *values, int count) {
    float highest = values[0];
    for (int i = 1; i < count; i++) highest = hg_max(highest, values[i]);
    return highest;
}

static inline float hg_lowest(const float *values, int count) {
    float lowest = values[0];
    for (int i = 1; i < count; i++) lowest = hg_min(lowest, values[i]);
    return lowest;
}

static inline void hg_fill(float *values, int count, float value) {
    for (int i = 0; i < count; i++) values[i] = value;
}

/* The cosine of an angle in whole turns, by Taylor's series. The C library's takes 4 kB of flash. */
static inline float hg_cos(float turns) {
    turns = fabsf(turns - (float)(int32_t)turns);
    float angle = 6.2831853f * (fabsf(turns - 0.5f) - 0.25f); /* within a quarter turn, and its sine is wanted */
    float square = angle * angle;
    return angle * (1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72 * (1 - square / 110)))));
}

static inline float hg_asinh(float value) {
    float size = logf(fabsf(value) + hg_sqrt(value * value + 1));
    return value < 0 ? -size : size;
}

/* Shell's sort, which needs no memory. */
static inline void hg_sort(float *values, int count) {
    int gap = 1;
    while (gap < count / 3) gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3) {
        for (int i = gap; i < count; i++) {
            float value = values[i];
            int place = i;
            for (; place >= gap && values[place - gap] > value; place -= gap) values[place] = values[place - gap];
            values[place] = value;
        }
    }
}

#endif
