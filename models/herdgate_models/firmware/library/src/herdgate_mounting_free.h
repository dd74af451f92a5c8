/* The motion along gravity and across it. The twin of the gateway's features/mounting_free.py, which says what
 * each feature means. They are written in the same order, and hg_self_check holds them to the same values. */
#ifndef HERDGATE_MOUNTING_FREE_H
#define HERDGATE_MOUNTING_FREE_H

#include "herdgate_window.h"

enum {
    HG_WAYS = 2, /* along gravity, and across it */
    HG_BANDS = HG_LENGTH(HG_BAND_EDGES_HZ) - 1,
    HG_BROAD_BANDS = HG_LENGTH(HG_BROAD_EDGES_HZ) - 1,
    HG_SPECTRAL_FEATURES = HG_WAYS * (1 + HG_BANDS + HG_SHORT_LAGS + 3) + 2 * HG_BROAD_BANDS
};

/* What the bins of a spectrum add up to, in g squared. */
typedef struct {
    float band[HG_WAYS][HG_BANDS];
    float broad[HG_WAYS][HG_BROAD_BANDS];
    float tilted[2][HG_BROAD_BANDS], circling[2][HG_BROAD_BANDS]; /* for each of the two axes across */
    float covariance[HG_WAYS][1 + HG_LAGS];                        /* the first is at no lag */
} hg_spectrum;

/* Writes `count` samples of acceleration at the recipe's rate, on a grid that is aligned to UTC. */
static inline void hg_resample(const hg_window *window, int count, float *motion) {
    uint32_t millionths = (uint32_t)(window->first_ms % 1000000 * HG_RATE_MILLIHERTZ % 1000000);
    float late = (float)millionths / 1e6f - (millionths < 500000 ? 0.0f : 1.0f);
    float stride = (float)window->count / (float)count; /* if it is whole, samples are picked and not mixed */
    for (int i = 0; i < count; i++) {
        float place = hg_clip(((float)i - late) * window->rate_hz / HG_RATE_HZ, 0, (float)window->count - 1.001f);
        if (stride <= (float)(int)stride) place = (float)i * stride;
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

/* One bin of each axis's Fourier transform, by Goertzel's method in Reinsch's form. The wave advances by `turns`
 * from one sample to the next. All axes come out with the same extra phase, on which no feature depends. */
static inline void hg_fourier(const float *motion, int count, float turns, float real[3], float imaginary[3]) {
    const float half_sine = hg_sin(turns / 2), pull = -4 * half_sine * half_sine, sine = hg_sin(turns);
    float x = 0, y = 0, z = 0, x_step = 0, y_step = 0, z_step = 0; /* most of a window's time is spent here */
    const float *end = motion + 3 * count;
    do {
        x += x_step, x_step += *motion++ + pull * x;
        y += y_step, y_step += *motion++ + pull * y;
        z += z_step, z_step += *motion++ + pull * z;
    } while (motion != end);
    real[0] = x_step - pull / 2 * x, imaginary[0] = sine * x;
    real[1] = y_step - pull / 2 * y, imaginary[1] = sine * y;
    real[2] = z_step - pull / 2 * z, imaginary[2] = sine * z;
}

/* Replaces the two halves of a signal by their sum and their difference. An even bin of the whole is then that of
 * the first half alone, and an odd bin that of the second, at half the work. */
static inline void hg_fold(float *first, float *second) {
    for (const float *end = second; first < end; first++, second++) {
        float sum = *first + *second;
        *second = *first - *second;
        *first = sum;
    }
}

/* The hertz that a bin has in common with a band. It is 0 or less if they are apart. */
static inline float hg_overlap_hz(float low_hz, float high_hz, const float band_hz[2]) {
    return (high_hz < band_hz[1] ? high_hz : band_hz[1]) - (low_hz > band_hz[0] ? low_hz : band_hz[0]);
}

/* Adds the bin about `hz`, which is `width_hz` wide. `scale` makes its squares g squared for each hertz. */
static inline void hg_add_bin(hg_spectrum *sums, float hz, float width_hz, float scale, const float real[3],
                              const float imaginary[3]) {
    const float low_hz = hz - width_hz / 2, high_hz = hg_min(hz + width_hz / 2, HG_RATE_HZ / 2);
    float power[HG_WAYS] = {0, 0};
    for (int axis = 0; axis < 3; axis++) {
        power[axis > 0] += scale * (real[axis] * real[axis] + imaginary[axis] * imaginary[axis]);
    }
    for (int band = 0; band < HG_BANDS && HG_BAND_EDGES_HZ[band] < high_hz; band++) {
        if (HG_BAND_EDGES_HZ[band + 1] <= low_hz) continue;
        float overlap_hz = hg_overlap_hz(low_hz, high_hz, HG_BAND_EDGES_HZ + band);
        for (int way = 0; way < HG_WAYS; way++) sums->band[way][band] += overlap_hz * power[way];
    }
    for (int band = 0; band < HG_BROAD_BANDS; band++) {
        float overlap_hz = hg_overlap_hz(low_hz, high_hz, HG_BROAD_EDGES_HZ + band), weight = overlap_hz * scale;
        if (overlap_hz <= 0) continue;
        for (int way = 0; way < HG_WAYS; way++) sums->broad[way][band] += overlap_hz * power[way];
        for (int axis = 1; axis < 3; axis++) {
            sums->tilted[axis - 1][band] += weight * (real[axis] * real[0] + imaginary[axis] * imaginary[0]);
            sums->circling[axis - 1][band] += weight * (imaginary[axis] * real[0] - real[axis] * imaginary[0]);
        }
    }
    /* Each lag weighs the bin by a cosine. The lags are evenly spaced, so each follows from those before. */
    float half_sine = hg_sin(hz * HG_LAG_STEP_S / 2), pull = -4 * half_sine * half_sine;
    float weight = hg_max(hg_overlap_hz(low_hz, high_hz, HG_RHYTHM_HZ), 0), step = -pull / 2 * weight;
    for (int lag = 0; lag <= HG_LAGS; lag++) {
        sums->covariance[0][lag] += weight * power[0];
        sums->covariance[1][lag] += weight * power[1];
        step += pull * weight;
        weight += step;
    }
}

/* Band powers, rhythm, and the coupling of the two ways. It leaves `motion` changed. */
static inline void hg_spectral(float *motion, int count, hg_spectrum *sums, float *features) {
    const int size = count > HG_WINDOW_SAMPLES ? count : HG_WINDOW_SAMPLES;
    const float width_hz = HG_RATE_HZ / (float)size;
    const int length = size % 2 ? size : size / 2;
    float *for_odd_bins = motion + 3 * (size - length);
    hg_fill(motion + 3 * count, 3 * (size - count), 0);
    hg_fold(motion, for_odd_bins);
    memset(sums, 0, sizeof *sums);
    for (int bin = 1; 2 * bin <= size && ((float)bin - 0.5f) * width_hz < HG_BAND_EDGES_HZ[HG_BANDS]; bin++) {
        float real[3], imaginary[3];
        hg_fourier(bin % 2 ? for_odd_bins : motion, length, (float)bin / (float)size, real, imaginary);
        hg_add_bin(sums, (float)bin * width_hz, width_hz, 2 / ((float)count * HG_RATE_HZ), real, imaginary);
    }
    for (int way = 0; way < HG_WAYS; way++) {
        float total = 0, *rhythm = sums->covariance[way] + 1;
        for (int band = 0; band < HG_BANDS; band++) total += sums->band[way][band];
        *features++ = hg_log(total + HG_FLOOR_G2);
        for (int band = 0; band < HG_BANDS; band++) *features++ = hg_log(sums->band[way][band] + HG_FLOOR_G2);
        for (int lag = 0; lag < HG_LAGS; lag++) rhythm[lag] /= sums->covariance[way][0] + 10 * HG_FLOOR_G2;
        for (int lag = 0; lag < HG_SHORT_LAGS; lag++) *features++ = rhythm[lag];
        *features++ = hg_highest(rhythm + 2, HG_SHORT_LAGS - 2);
        *features++ = hg_highest(rhythm + HG_SHORT_LAGS, HG_LAGS - HG_SHORT_LAGS);
        *features++ = hg_lowest(rhythm, HG_SHORT_LAGS);
    }
    for (int band = 0; band < HG_BROAD_BANDS; band++) {
        float most = hg_sqrt((sums->broad[0][band] + HG_FLOOR_G2) * (sums->broad[1][band] + HG_FLOOR_G2));
        *features++ = hg_hypot(sums->tilted[0][band], sums->tilted[1][band]) / most;
        *features++ = hg_hypot(sums->circling[0][band], sums->circling[1][band]) / most;
    }
}

/* A filter gives one value from several samples of an axis, which are three floats apart. */
typedef float hg_filter(const float *axis);
enum { HG_SWAY_TAPS = 6, HG_JERK_TAPS = 3 };

static inline float hg_sway(const float *axis) {
    return (axis[9] + axis[12] + axis[15]) - (axis[0] + axis[3] + axis[6]);
}

static inline float hg_jerk(const float *axis) { return axis[0] - 2 * axis[3] + axis[6]; }

/* The lopsidedness, skew and sizes of `count` filtered samples. Returns where the next features go.
 * The ways take turns in `squares`, which costs a second filtering and halves the memory. */
static inline float *hg_shapes(const float *motion, int count, hg_filter *filter, float *squares, float *features) {
    const float floor_g2 = 10 * HG_FLOOR_G2, n = (float)count;
    float variance[HG_WAYS], lopsided[3] = {0, 0, 0}, *lopsidedness = features++;
    for (int way = 0; way < HG_WAYS; way++) {
        float sum = 0, skew = 0;
        for (int i = 0; i < count; i++) {
            const float *sample = motion + 3 * i;
            float along = filter(sample), y = filter(sample + 1), z = filter(sample + 2);
            float square = way == 0 ? along * along : y * y + z * z;
            squares[i] = square, sum += square, skew += along * square;
            lopsided[1] += y * square, lopsided[2] += z * square;
        }
        lopsided[0] += skew;
        variance[way] = sum / n + floor_g2;
        *features++ = hg_asinh(skew / (n * variance[way] * hg_sqrt(variance[0])));
        hg_sort(squares, count);
        for (int each = 0; each < HG_LENGTH(HG_SIZE_PERCENTS); each++) {
            *features++ = hg_log(squares[(unsigned)count * HG_SIZE_PERCENTS[each] / 100] + floor_g2);
        }
    }
    float both = variance[0] + variance[1];
    *lopsidedness = hg_sqrt(hg_dot3(lopsided, lopsided) / (both * both * both)) / n;
    return features;
}

enum {
    HG_SPECTRUM_FLOATS = sizeof(hg_spectrum) / sizeof(float),
    HG_MOUNTING_FREE_FLOATS = 3 * HG_MAX_RESAMPLED + HG_MAX(HG_MAX_RESAMPLED, HG_SPECTRUM_FLOATS)
};

/* Writes no features if the samples are too slow or too few. `work` has HG_MOUNTING_FREE_FLOATS. */
static inline void hg_mounting_free(const hg_window *window, float *work, float *features) {
    if (window->rate_hz < HG_MIN_RATE_SHARE * HG_RATE_HZ) return;
    int count = (int)((float)window->count * HG_RATE_HZ / window->rate_hz + 0.5f);
    if (count < HG_MIN_SAMPLES || count > HG_MAX_RESAMPLED) return;
    float *motion = work, *spare = work + 3 * HG_MAX_RESAMPLED, *shapes = features + HG_SPECTRAL_FEATURES;
    hg_resample(window, count, motion);
    hg_upright(motion, count);
    shapes = hg_shapes(motion, count - HG_SWAY_TAPS + 1, hg_sway, spare, shapes);
    hg_shapes(motion, count - HG_JERK_TAPS + 1, hg_jerk, spare, shapes);
    hg_spectral(motion, count, (hg_spectrum *)spare, features);
}

#endif
