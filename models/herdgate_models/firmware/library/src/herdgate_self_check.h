/* Holds this build to what the gateway made of the golden windows. */
#ifndef HERDGATE_SELF_CHECK_H
#define HERDGATE_SELF_CHECK_H

#include "herdgate_classifier.h"
#include "herdgate_golden.h"

static inline int hg_is_near(float value, float expected) {
    return hg_is_number(value) && fabsf(value - expected) <= HG_TOLERANCE;
}

/* A head gets the golden features, so that no rounding can send it down another branch of a tree. */
static inline int hg_head_agrees(const hg_head *head, const int16_t *features, const float *expected, float *work) {
    if (!head->classes) return 1;
    for (int input = 0; input < head->inputs; input++) {
        work[input] = HG_GOLDEN_UNIT * (float)features[hg_column(head, input) % HG_FEATURES];
    }
    const float *chances = head->run(work);
    for (int each = 0; each < head->classes; each++) {
        if (!hg_is_near(chances[each], expected[each])) return 0;
    }
    return 1;
}

static inline int hg_agrees_on(const hg_golden *golden, hg_buffer *buffer, float *features, float *work) {
    buffer->count = golden->count;
    for (int i = 0; i < golden->count; i++) {
        buffer->stamps[i] = (hg_stamp)((uint32_t)i * golden->period_ms);
        for (int channel = 0; channel < HG_CHANNELS; channel++) {
            buffer->samples[i].values[channel] = HG_GOLDEN_UNIT * (float)HG_GOLDEN_SAMPLES[i * HG_CHANNELS + channel];
        }
    }
    hg_window window;
    hg_cut_window(&window, buffer, HG_WINDOW_MS, HG_WINDOW_MS);
    hg_fill(features, HG_FEATURES, HG_NO_NUMBER);
    hg_features(&window, work, features);
    for (int each = 0; each < HG_FEATURES; each++) {
        if (!hg_is_near(features[each], HG_GOLDEN_UNIT * (float)golden->features[each])) return 0;
    }
    return hg_head_agrees(&HG_BEHAVIOR_HEAD, golden->features, golden->behavior, work) &&
           hg_head_agrees(&HG_POSTURE_HEAD, golden->features, golden->posture, work);
}

#endif
