/* The mean, standard deviation and skewness of each channel. The twin of the gateway's features/moments.py. */
#ifndef HERDGATE_MOMENTS_H
#define HERDGATE_MOMENTS_H

#include "herdgate_window.h"

enum { HG_MOMENTS_FLOATS = HG_MAX_SAMPLES }; /* of `work` */

static inline void hg_moments(const hg_window *window, float *work, float *features) {
    float n = (float)window->count;
    for (int channel = 0; channel < HG_CHANNELS; channel++) {
        /* Counting from the first sample keeps a flat channel exactly flat. */
        float origin = window->samples[0].values[channel], mean = 0, m2 = 0, m3 = 0;
        for (int i = 0; i < window->count; i++) {
            work[i] = window->samples[i].values[channel] - origin;
            mean += work[i] / n;
        }
        for (int i = 0; i < window->count; i++) {
            float deviation = work[i] - mean;
            m2 += deviation * deviation / n;
            m3 += deviation * deviation * deviation / n;
        }
        float skewness = m2 > 1e-20f ? m3 / m2 / hg_sqrt(m2) : 0;
        *features++ = origin + mean;
        *features++ = hg_sqrt(m2 * n / (n - 1));
        *features++ = n > 2 ? skewness * hg_sqrt(n * (n - 1)) / (n - 2) : HG_NO_NUMBER;
    }
}

#endif
