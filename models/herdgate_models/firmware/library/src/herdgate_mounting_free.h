/* The motion along gravity and across it. The twin of the gateway's features/mounting_free.py, which says what
 * each feature means. They are written in the same order, and hg_self_check holds them to the same values. */
#ifndef HERDGATE_MOUNTING_FREE_H
#define HERDGATE_MOUNTING_FREE_H

#include "herdgate_window.h"

enum {
    HG_WAYS = 2, /* along gravity, and across it */
    HG_BANDS = HG_LENGTH(HG_BAND_EDGES_HZ) - 1,
    HG_BROAD_BANDS = HG_LENGTH(HG_BROAD_EDGES_HZ) - 1,
    HG_LAGS = HG_LENGTH(HG_LAGS_S)
};

/* What the bins of a spectrum add up to, in g squared. */
typedef struct {
    float band[HG_WAYS][HG_BANDS];
    float broad[HG_WAYS][HG_BROAD_BANDS];
    float tilted[2][HG_BROAD_BANDS], circling[2][HG_BROAD_BANDS]; /* for each of the two axes across */
    float variance[HG_WAYS], covariance[HG_WAYS][HG_LAGS];
} hg_spectrum;

/* Writes `count` samples of acceleration at the recipe's rate, on a grid that is aligned to UTC. */
static inline void hg_resample(const hg_window *window, int count, float *motion) {
    uint32_t millionths = (uint32_t)(window->first_ms % 1000000 * HG_RATE_MILLIHERTZ % 1000000);
    float late = (float)millionths / 1e6f - (millionths < 500000 ? 0.0f : 1.0f);
    int stride = window->count % count ? 0 : window->count / count;
    for (int i = 0; i < count; i++) {
        float place = hg_clip(((float)i - late) * window->rate_hz / HG_RATE_HZ, 0, (float)window->count - 1.001f);
        if (stride) place = (float)(i * stride);
        int before = (int)place, after = before + 1 < window->count ? before + 1 : before;
        const float *from = window->samples[before].values, *to = window->samples[after].values;
        for (int axis = 0; axis < 3; axis++) {
            motion[3 * i + axis] = from[axis] + (place - (float)before) * (to[axis] - from[axis]);
        }
    }
}

/* Takes out the mean, and reflects the rest into a frame whose first axis is gravity's. */
static inline void hg_upright(float *motion, int count) {
    float mean[3] = {0, 0, 0}, mirror[3];
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) mean[axis] += motion[3 * i + axis];
    }
    for (int axis = 0; axis < 3; axis++) mean[axis] /= (float)count;
    float sign = mean[0] < 0 ? -1.0f : 1.0f, gravity = hg_max(hg_sqrt(hg_dot3(mean, mean)), 1e-6f);
    for (int axis = 0; axis < 3; axis++) mirror[axis] = sign * mean[axis] / gravity;
    mirror[0] += 1;
    for (float *sample = motion; sample < motion + 3 * count; sample += 3) {
        for (int axis = 0; axis < 3; axis++) sample[axis] -= mean[axis];
        float toward_mirror = hg_dot3(mirror, sample) / mirror[0];
        for (int axis = 0; axis < 3; axis++) sample[axis] -= mirror[axis] * toward_mirror;
        sample[0] *= -sign;
    }
}

/* One bin of each axis's Fourier transform. The wave advances by `turns` from one sample to the next. */
static inline void hg_fourier(const float *motion, int count, float turns, float real[3], float imaginary[3]) {
    const float step_cos = hg_cos(turns), step_sin = hg_cos(turns - 0.25f);
    for (int axis = 0; axis < 3; axis++) {
        /* Horner's rule. It leaves the same phase on all axes, and no feature depends on that. */
        float x = 0, y = 0;
        for (int i = 0; i < count; i++) {
            float turned_x = x * step_cos - y * step_sin;
            y = x * step_sin + y * step_cos;
            x = turned_x + motion[3 * i + axis];
        }
        real[axis] = x;
        imaginary[axis] = y;
    }
}

/* The share of the bin about `hz` that lies between two frequencies. */
static inline float hg_share(float hz, float bin_hz, float low_hz, float high_hz) {
    float from_hz = hg_max(hz - bin_hz / 2, low_hz), to_hz = hg_min(hz + bin_hz / 2, high_hz);
    return hg_max(hg_min(to_hz, HG_RATE_HZ / 2) - from_hz, 0) / bin_hz;
}

static inline void hg_add_bin(hg_spectrum *sums, float hz, float bin_hz, float scale, const float real[3],
                              const float imaginary[3]) {
    float power[HG_WAYS] = {0, 0};
    for (int axis = 0; axis < 3; axis++) {
        power[axis > 0] += scale * (real[axis] * real[axis] + imaginary[axis] * imaginary[axis]);
    }
    for (int band = 0; band < HG_BANDS; band++) {
        float share = hg_share(hz, bin_hz, HG_BAND_EDGES_HZ[band], HG_BAND_EDGES_HZ[band + 1]);
        for (int way = 0; way < HG_WAYS; way++) sums->band[way][band] += share * power[way];
    }
    for (int band = 0; band < HG_BROAD_BANDS; band++) {
        float share = hg_share(hz, bin_hz, HG_BROAD_EDGES_HZ[band], HG_BROAD_EDGES_HZ[band + 1]);
        if (share <= 0) continue;
        for (int way = 0; way < HG_WAYS; way++) sums->broad[way][band] += share * power[way];
        for (int axis = 1; axis < 3; axis++) {
            sums->tilted[axis - 1][band] += share * scale * (real[axis] * real[0] + imaginary[axis] * imaginary[0]);
            sums->circling[axis - 1][band] += share * scale * (imaginary[axis] * real[0] - real[axis] * imaginary[0]);
        }
    }
    float rhythmic = hg_share(hz, bin_hz, HG_DRIFT_HZ, HG_BAND_EDGES_HZ[HG_BANDS]);
    for (int way = 0; way < HG_WAYS; way++) sums->variance[way] += rhythmic * power[way];
    for (int lag = 0; lag < HG_LAGS; lag++) {
        float weight = rhythmic * hg_cos(hz * HG_LAGS_S[lag]);
        for (int way = 0; way < HG_WAYS; way++) sums->covariance[way][lag] += weight * power[way];
    }
}

/* Band powers, rhythm, and the coupling of the two ways. Returns where the next features go. */
static inline float *hg_spectral(const float *motion, int count, float *features) {
    const int size = count > HG_WINDOW_SAMPLES ? count : HG_WINDOW_SAMPLES;
    const float bin_hz = HG_RATE_HZ / (float)size;
    hg_spectrum sums;
    memset(&sums, 0, sizeof sums);
    for (int bin = 0; bin <= size / 2 && ((float)bin - 0.5f) * bin_hz < HG_BAND_EDGES_HZ[HG_BANDS]; bin++) {
        float real[3], imaginary[3];
        hg_fourier(motion, count, (float)bin / (float)size, real, imaginary);
        hg_add_bin(&sums, (float)bin * bin_hz, bin_hz, 2 / ((float)count * (float)size), real, imaginary);
    }
    for (int way = 0; way < HG_WAYS; way++) {
        float total = 0, *rhythm = sums.covariance[way];
        for (int band = 0; band < HG_BANDS; band++) total += sums.band[way][band];
        *features++ = logf(total + HG_FLOOR_G2);
        for (int band = 0; band < HG_BANDS; band++) *features++ = logf(sums.band[way][band] + HG_FLOOR_G2);
        for (int lag = 0; lag < HG_LAGS; lag++) rhythm[lag] /= sums.variance[way] + 10 * HG_FLOOR_G2;
        for (int lag = 0; lag < HG_SHORT_LAGS; lag++) *features++ = rhythm[lag];
        *features++ = hg_highest(rhythm + 2, HG_SHORT_LAGS - 2);
        *features++ = hg_highest(rhythm + HG_SHORT_LAGS, HG_LAGS - HG_SHORT_LAGS);
        *features++ = hg_lowest(rhythm, HG_SHORT_LAGS);
    }
    for (int band = 0; band < HG_BROAD_BANDS; band++) {
        float most = hg_sqrt((sums.broad[0][band] + HG_FLOOR_G2) * (sums.broad[1][band] + HG_FLOOR_G2));
        *features++ = hg_hypot(sums.tilted[0][band], sums.tilted[1][band]) / most;
        *features++ = hg_hypot(sums.circling[0][band], sums.circling[1][band]) / most;
    }
    return features;
}

/* A filter gives one value from several samples of an axis, which are three floats apart. */
typedef float hg_filter(const float *axis);
enum { HG_SWAY_TAPS = 6, HG_JERK_TAPS = 3 };

static inline float hg_sway(const float *axis) { return (axis[9] + axis[12] + axis[15]) - (axis[0] + axis[3] + axis[6]); }

static inline float hg_jerk(const float *axis) { return axis[0] - 2 * axis[3] + axis[6]; }

/* The lopsidedness, skew and sizes of `count` filtered samples. Returns where the next features go. */
static inline float *hg_shapes(const float *motion, int count, hg_filter *filter, float *work, float *features) {
    const float floor_g2 = 10 * HG_FLOOR_G2, n = (float)count;
    float *squares[HG_WAYS] = {work, work + count};
    float variance[HG_WAYS] = {0, 0}, skew[HG_WAYS] = {0, 0}, lopsided[3] = {0, 0, 0};
    for (int i = 0; i < count; i++) {
        float signal[3];
        for (int axis = 0; axis < 3; axis++) signal[axis] = filter(motion + 3 * i + axis);
        squares[0][i] = signal[0] * signal[0];
        squares[1][i] = signal[1] * signal[1] + signal[2] * signal[2];
        for (int way = 0; way < HG_WAYS; way++) {
            variance[way] += squares[way][i];
            skew[way] += signal[0] * squares[way][i];
        }
        for (int axis = 0; axis < 3; axis++) lopsided[axis] += signal[axis] * (squares[0][i] + squares[1][i]);
    }
    for (int way = 0; way < HG_WAYS; way++) variance[way] = variance[way] / n + floor_g2;
    float both = variance[0] + variance[1];
    *features++ = hg_sqrt(hg_dot3(lopsided, lopsided) / (both * both * both)) / n;
    for (int way = 0; way < HG_WAYS; way++) {
        *features++ = hg_asinh(skew[way] / (n * variance[way] * hg_sqrt(variance[0])));
        hg_sort(squares[way], count);
        for (int each = 0; each < HG_LENGTH(HG_SIZE_PERCENTS); each++) {
            *features++ = logf(squares[way][count * HG_SIZE_PERCENTS[each] / 100] + floor_g2);
        }
    }
    return features;
}

/* Writes no features if the samples are too slow or too few. `work` holds five floats for each sample. */
static inline void hg_mounting_free(const hg_window *window, float *work, float *features) {
    if (window->rate_hz < HG_MIN_RATE_SHARE * HG_RATE_HZ) return;
    int count = (int)((float)window->count * HG_RATE_HZ / window->rate_hz + 0.5f);
    if (count < HG_MIN_SAMPLES || count > HG_MAX_RESAMPLED) return;
    float *motion = work, *squares = work + 3 * count;
    hg_resample(window, count, motion);
    hg_upright(motion, count);
    features = hg_spectral(motion, count, features);
    features = hg_shapes(motion, count - HG_SWAY_TAPS + 1, hg_sway, squares, features);
    hg_shapes(motion, count - HG_JERK_TAPS + 1, hg_jerk, squares, features);
}

#endif
