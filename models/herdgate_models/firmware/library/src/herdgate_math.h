/* The arithmetic that the features and the models share. Everything is in single precision. */
#ifndef HERDGATE_MATH_H
#define HERDGATE_MATH_H

#include <limits.h>
#include <math.h>
#include <string.h>

#include "herdgate.h"

#if INT_MAX < 2147483647
#error "A model needs a 32-bit board. On a smaller one, include herdgate.h alone, and send activity."
#endif

#define HG_MAX(a, b) ((int)(a) > (int)(b) ? (int)(a) : (int)(b))
#define HG_LENGTH(array) ((int)(sizeof(array) / sizeof(array)[0]))

/* A feature that cannot be had. It is not NaN, which a compiler with fast math takes never to occur. */
#define HG_NO_NUMBER 1e30f

/* False for NaN and HG_NO_NUMBER, and for what is beyond any sensor and too large to be squared. */
static inline int hg_is_number(float value) { return hg_size_bits(value) < hg_size_bits(1e9f); }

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

/* The C library's sine, logarithm and exponential take 6 kB of a small board's flash, so these are series. */

/* The sine of an angle of 0 to 1/2 turn. */
static inline float hg_sin(float turns) {
    float angle = 6.2831853f * (turns < 0.25f ? turns : 0.5f - turns), square = angle * angle;
    float tail = -1 / 5040.0f + square * (1 / 362880.0f - square / 39916800.0f);
    return angle * (1 + square * (-1 / 6.0f + square * (1 / 120.0f + square * tail)));
}

static inline float hg_log(float value) {
    float twos = 0, sum = 0;
    value = hg_clip(value, 1e-37f, 1e37f);
    for (; value < 0.7f; value *= 8) twos -= 3;
    for (; value > 1.4f; value /= 2) twos += 1;
    float ratio = (value - 1) / (value + 1);
    for (int power = 7; power > 0; power -= 2) sum = sum * ratio * ratio + 2 / (float)power;
    return twos * 0.69314718f + ratio * sum;
}

static inline float hg_exp(float value) {
    float sum = 1;
    int halvings = 0;
    for (value = hg_clip(value, -80, 80); fabsf(value) > 0.5f; value /= 2) halvings++;
    for (int power = 8; power > 0; power--) sum = 1 + sum * value / (float)power;
    for (; halvings; halvings--) sum *= sum;
    return sum;
}

static inline float hg_asinh(float value) {
    float size = hg_log(fabsf(value) + hg_sqrt(value * value + 1));
    return value < 0 ? -size : size;
}

/* Shell's sort, which needs no memory. */
static inline void hg_sort(float *values, int count) {
    int gap = 1;
    while (4 * gap < count) gap = 4 * gap + 1;
    for (; gap > 0; gap >>= 2) {
        for (float *second = values + gap, *next = second; next < values + count; next++) {
            float value = *next, *place = next;
            for (; place >= second && place[-gap] > value; place -= gap) *place = place[-gap];
            *place = value;
        }
    }
}

#endif
