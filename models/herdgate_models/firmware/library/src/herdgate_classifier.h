/* From a window to a state: features, the bundle's heads, smoothing, and the check for unfamiliar movement.
 * The twin of the gateway's behavior/classifier.py. */
#ifndef HERDGATE_CLASSIFIER_H
#define HERDGATE_CLASSIFIER_H

#include "herdgate_model.h"

/* What she did in a window. */
typedef struct {
    uint64_t end_ms;
    float confidence;           /* in the behavior; 0 if that is unknown */
    int8_t behavior;            /* its place in HG_BEHAVIOR_NAMES, or HG_NONE if it is unknown */
    int8_t counts_toward;       /* HG_GRAZING to HG_WALKING; HG_NONE if it is unknown, or counts toward no total */
    int8_t posture;             /* HG_STANDING, HG_LYING or HG_NONE */
    uint8_t unfamiliar;         /* the behavior is unknown because the model was taught nothing like it */
} hg_state;

/* The chance of each of a head's classes, after the window that ended at `end_ms`. */
typedef struct {
    uint64_t end_ms;
    float chances[HG_MAX_CLASSES];
} hg_belief;

typedef struct {
    /* A ring of the latest windows' features, with a row for each hop that the model looks back over. */
    float features[HG_KEPT_WINDOWS][HG_FEATURES];
    uint64_t features_end_ms[HG_KEPT_WINDOWS];
    hg_belief behavior, posture;
    uint8_t posture_known; /* whether the posture head had an answer for the last window */
} hg_classifier;

static inline int hg_row_of(uint64_t end_ms) { return (int)(end_ms / HG_HOP_MS % HG_KEPT_WINDOWS); }

/* Works out the features of a window. Those that cannot be had are HG_NO_NUMBER. */
static inline void hg_measure(hg_classifier *classifier, const hg_window *window, uint64_t end_ms, float *work) {
    int row = hg_row_of(end_ms);
    classifier->features_end_ms[row] = end_ms;
    hg_fill(classifier->features[row], HG_FEATURES, HG_NO_NUMBER);
    if (hg_is_usable(window)) hg_features(window, work, classifier->features[row]);
}

static inline unsigned hg_column(const hg_head *head, int input) {
    return head->columns ? head->columns[input] : (unsigned)input;
}

/* Puts a head's inputs in order, and says whether all are known. An earlier window that is missing repeats this one. */
static inline int hg_gather(const hg_classifier *classifier, const hg_head *head, uint64_t end_ms, float *inputs) {
    const float *current = classifier->features[hg_row_of(end_ms)];
    for (int input = 0; input < head->inputs; input++) {
        unsigned column = hg_column(head, input), shift = column / HG_FEATURES, feature = column % HG_FEATURES;
        inputs[input] = current[feature];
        if (HG_KEPT_WINDOWS > 1 && shift) {
            uint64_t earlier_ms = end_ms - (uint64_t)shift * HG_WINDOW_MS;
            int row = hg_row_of(earlier_ms);
            float earlier = classifier->features[row][feature];
            if (earlier_ms && classifier->features_end_ms[row] == earlier_ms && hg_is_number(earlier)) {
                inputs[input] = earlier;
            }
        }
        if (!hg_is_number(inputs[input])) return 0;
    }
    return 1;
}

/* Forward filtering: the belief carries over from one window to the next, but not over a gap. */
static inline void hg_smooth(const hg_head *head, const hg_belief *before, uint64_t end_ms, float *chances) {
    for (int to = 0; to < head->classes; to++) {
        chances[to] = hg_max(chances[to], HG_MIN_CHANCE);
        if (!before->end_ms || before->end_ms + HG_HOP_MS != end_ms) continue;
        float prior = 0;
        for (int from = 0; from < head->classes; from++) {
            prior += before->chances[from] * head->transitions[from * head->classes + to];
        }
        chances[to] *= prior;
    }
    hg_normalize(chances, head->classes);
}

/* For each class, the mean of the inputs' squared z-scores. The twin of the gateway's behavior/familiarity.py. */
static inline void hg_distances(const hg_head *head, const float *inputs, float *distances) {
    const hg_familiar *familiar = head->familiar;
    const hg_familiar_number *scale = familiar->scales, *offset = familiar->offsets;
    for (int each = 0; each < head->classes; each++) {
        float sum = 0;
        for (int input = 0; input < head->inputs; input++) {
            float z = inputs[input] * (float)*scale++ * familiar->scale_unit - (float)*offset++ * familiar->offset_unit;
            sum += z * z;
        }
        distances[each] = sum / (float)head->inputs;
    }
}

/* How often a class that was given this chance turned out right, on animals left out. */
static inline float hg_calibrated(float chance, const float slope_and_bias[2]) {
    chance = hg_clip(chance, HG_LEAST_DOUBT, 1 - HG_LEAST_DOUBT);
    return hg_sigmoid(slope_and_bias[0] * hg_log(chance / (1 - chance)) + slope_and_bias[1]);
}

enum { HG_UNFAMILIAR = -2 };

/* Runs a head on the window that was last measured. Returns its likeliest class, HG_NONE or HG_UNFAMILIAR. */
static inline int hg_predict(const hg_classifier *classifier, const hg_head *head, uint64_t end_ms, float *work,
                             hg_belief *belief, float *confidence) {
    float distances[HG_MAX_CLASSES] = {0};
    if (!hg_gather(classifier, head, end_ms, work)) return HG_NONE;
    if (head->familiar) hg_distances(head, work, distances);
    float *chances = head->run(work);
    if (head->transitions) hg_smooth(head, belief, end_ms, chances);
    int best = 0;
    for (int each = 0; each < head->classes; each++) {
        belief->chances[each] = chances[each];
        if (chances[each] > chances[best]) best = each;
    }
    belief->end_ms = end_ms;

    if (head->familiar && hg_lowest(distances, head->classes) > head->familiar->limit) return HG_UNFAMILIAR;
    *confidence = head->calibration ? hg_calibrated(chances[best], head->calibration) : chances[best];
    if (head->familiar) *confidence /= 1 + head->familiar->untaught_odds[best] * distances[best];
    return best;
}

static inline void hg_make_unknown(hg_state *state, uint64_t end_ms) {
    memset(state, 0, sizeof *state);
    state->end_ms = end_ms;
    state->behavior = state->counts_toward = state->posture = HG_NONE;
}

static inline void hg_classify(hg_classifier *classifier, const hg_window *window, uint64_t end_ms, float *work,
                               hg_state *state) {
    hg_make_unknown(state, end_ms);
    hg_measure(classifier, window, end_ms, work);
    if (HG_BEHAVIOR_HEAD.classes) {
        int behavior =
            hg_predict(classifier, &HG_BEHAVIOR_HEAD, end_ms, work, &classifier->behavior, &state->confidence);
        state->unfamiliar = behavior == HG_UNFAMILIAR;
        if (behavior >= 0) {
            state->behavior = (int8_t)behavior;
            state->counts_toward = HG_BEHAVIOR_HEAD.counts_toward[behavior];
        }
    }
    if (HG_POSTURE_HEAD.classes) {
        float confidence;
        int posture = hg_predict(classifier, &HG_POSTURE_HEAD, end_ms, work, &classifier->posture, &confidence);
        classifier->posture_known = posture >= 0;
        if (posture >= 0) state->posture = HG_POSTURE_HEAD.counts_toward[posture];
    }
    /* A cow that grazes or walks is standing, whatever a posture head says, and without one. */
    if (state->counts_toward == HG_GRAZING || state->counts_toward == HG_WALKING) state->posture = HG_STANDING;
}

#endif
