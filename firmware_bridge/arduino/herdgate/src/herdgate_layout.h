/* The compact payload's layout. `make codecs` writes this from compact_layout.py. */
#ifndef HERDGATE_LAYOUT_H
#define HERDGATE_LAYOUT_H

#include <stdint.h>

#define HG_MARK_NOW 0xD1
#define HG_MARK_INTERVALS 0xD2
#define HG_MARK_BRIEF 0xD3
#define HG_BRIEF_BYTES 11
#define HG_NOW_BYTES 13
#define HG_HEADER_BLOCK_BYTES 6
#define HG_RECORD_BYTES 10
#define HG_BRIEF_FIELD_COUNT 9
#define HG_NUMBER_WRAP 1792
#define HG_MANTISSA_BITS 6
#define HG_DOING_OTHER 4
#define HG_MARK_BITS 8
#define HG_MODEL_BITS 16
#define HG_BEHAVIOR_BITS 3
#define HG_POSTURE_BITS 2
#define HG_BATTERY_MV_BITS 7
#define HG_LAT_BITS 23
#define HG_LON_BITS 24
#define HG_FIX_AGE_MIN_BITS 5
#define HG_CONFIDENCE_BITS 7
#define HG_WINDOW_S_BITS 9
#define HG_INTERVAL_BITS 3
#define HG_NUMBER_BITS 11
#define HG_AGE_BITS 8
#define HG_COVERAGE_BITS 6

static const uint8_t HG_INTERVALS_MIN[] = {1, 5, 10, 15, 20, 30, 60, 120};

typedef struct {
    uint8_t bits, floating;
    float step, low;
} hg_field;

static const hg_field HG_BATTERY_MV_FIELD = {7, 0, 20.0f, 2000.0f};
static const hg_field HG_FIX_AGE_MIN_FIELD = {5, 0, 1.0f, 0.0f};
static const hg_field HG_CONFIDENCE_FIELD = {7, 0, 0.01f, 0.0f};
static const hg_field HG_WINDOW_S_FIELD = {9, 1, 0.5f, 0.0f};

/* The fields of an interval. */
enum {
    HG_AT_COVERAGE,
    HG_AT_GRAZING_MIN,
    HG_AT_RUMINATING_MIN,
    HG_AT_RESTING_MIN,
    HG_AT_WALKING_MIN,
    HG_AT_LYING_MIN,
    HG_AT_ACTIVITY,
    HG_AT_LYING_BOUTS,
    HG_AT_TEMPERATURE,
    HG_AT_DISTANCE_M,
    HG_AT_GRAVITY_G,
    HG_FIELD_COUNT
};
static const hg_field HG_FIELDS[HG_FIELD_COUNT] = {
    {6, 0, 0.0166666667f, 0.0f}, /* coverage */
    {6, 0, 0.0166666667f, 0.0f}, /* grazing_min */
    {6, 0, 0.0166666667f, 0.0f}, /* ruminating_min */
    {6, 0, 0.0166666667f, 0.0f}, /* resting_min */
    {6, 0, 0.0166666667f, 0.0f}, /* walking_min */
    {6, 0, 0.0166666667f, 0.0f}, /* lying_min */
    {9, 1, 0.25f, 0.0f}, /* activity */
    {3, 0, 1.0f, 0.0f}, /* lying_bouts */
    {8, 0, 0.5f, -40.0f}, /* temperature */
    {9, 1, 1.0f, 0.0f}, /* distance_m */
    {9, 1, 0.002f, 0.0f}, /* gravity_g */
};

#endif
