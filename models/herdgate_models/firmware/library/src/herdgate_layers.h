/* The steps of which models are made. herdgate_model.h calls them in the order of the bundle's graph. */
#ifndef HERDGATE_LAYERS_H
#define HERDGATE_LAYERS_H

#include "herdgate_math.h"

enum { HG_NONE = -1, HG_STANDING = HG_BEHAVIORS }; /* beside HG_GRAZING to HG_LYING */

/* What a head's training windows were like. An input's z-score in a class is the input times a scale, less an
 * offset. herdgate_model.h makes these numbers 16 bits wide where that is exact enough. */
typedef struct {
    const hg_familiar_number *scales, *offsets; /* by class and input */
    float scale_unit, offset_unit;
    float limit;                /* a window that is further than this from every class gets no state */
    const float *untaught_odds; /* by class */
} hg_familiar;

/* One classifier of the bundle. A bundle without it has a head of no classes. */
typedef struct {
    int inputs, classes;
    float *(*run)(float *work);  /* from the inputs at the start of `work` to each class's chance, also in it */
    const int8_t *counts_toward; /* for each class: HG_GRAZING to HG_STANDING, or HG_NONE */
    /* Any of the rest may be NULL. */
    const uint16_t *columns;  /* each input's place among this and earlier windows' features, unless it is its own */
    const float *transitions; /* from each class to each, for smoothing */
    const float *calibration; /* a slope and a bias */
    const hg_familiar *familiar;
} hg_head;

/* `weights` has a row for each output: its bias, and then a weight for each input. */
static inline void hg_multiply(const float *in, int inputs, const float *weights, int outputs, float *out) {
    for (int output = 0; output < outputs; output++) {
        float sum = *weights++;
        for (int input = 0; input < inputs; input++) sum += in[input] * *weights++;
        out[output] = sum;
    }
}

static inline float hg_sigmoid(float value) { return 1 / (1 + hg_exp(-value)); }

static inline void hg_normalize(float *values, int count) {
    float sum = 0;
    for (int i = 0; i < count; i++) sum += fabsf(values[i]);
    for (int i = 0; i < count && sum > 0; i++) values[i] /= sum;
}

static inline void hg_softmax(float *values, int count) {
    float highest = hg_highest(values, count);
    for (int i = 0; i < count; i++) values[i] = hg_exp(values[i] - highest);
    hg_normalize(values, count);
}

/* Trees. A link to a branch is its number, and a link to a leaf is -1 less the leaf's number. Both count from
 * the tree's own first, so that 16 bits are enough. */
typedef struct {
    int32_t first_branch, first_vote;
    int16_t root;
    uint8_t first_output, outputs; /* each of its leaves votes for these */
} hg_tree;

typedef struct {
    int trees;
    const hg_tree *tree;
    const uint16_t *input;  /* for each branch */
    const float *threshold; /* likewise */
    const int16_t *links;   /* two for each branch: for an input up to the threshold, and for one above it */
    const int16_t *votes;
    float vote_unit;
} hg_forest;

/* Writes the sum of the votes of all trees. */
static inline void hg_vote(const hg_forest *forest, const float *in, float *out, int outputs) {
    hg_fill(out, outputs, 0);
    for (const hg_tree *tree = forest->tree; tree < forest->tree + forest->trees; tree++) {
        int32_t link = tree->root;
        while (link >= 0) {
            int32_t branch = tree->first_branch + link;
            link = forest->links[2 * branch + (in[forest->input[branch]] > forest->threshold[branch])];
        }
        const int16_t *votes = forest->votes + tree->first_vote + (-1 - link) * tree->outputs;
        for (int i = 0; i < tree->outputs; i++) out[tree->first_output + i] += (float)votes[i] * forest->vote_unit;
    }
}

#endif
