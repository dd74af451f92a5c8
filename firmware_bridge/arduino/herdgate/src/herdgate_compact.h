/* The blocks of the compact payload. herdgate_sender.h decides what goes into each uplink, and when. */
#ifndef HERDGATE_COMPACT_H
#define HERDGATE_COMPACT_H

#include "herdgate.h"
#include "herdgate_layout.h"

/* ---- Bits. A place counts them from the lowest of the first byte. ---- */

typedef struct {
    uint8_t *bytes;
    unsigned place;
} hg_bits;

static inline void hg_bits_put(hg_bits *to, uint32_t code, unsigned width) {
    for (; width; width--, to->place++, code >>= 1) {
        uint8_t *byte = to->bytes + to->place / 8;
        if (to->place % 8 == 0) *byte = 0;
        *byte |= (uint8_t)((code & 1) << to->place % 8);
    }
}

static inline uint32_t hg_bits_get(hg_bits *from, unsigned width) {
    uint32_t code = 0;
    for (unsigned bit = 0; bit < width; bit++, from->place++)
        code |= (uint32_t)(from->bytes[from->place / 8] >> from->place % 8 & 1) << bit;
    return code;
}

/* ---- Fields ---- */

static inline uint32_t hg_unknown_code(unsigned width) { return ((uint32_t)1 << width) - 1; }

/* A value beyond the field's range is held at its end. */
static inline uint32_t hg_field_code(const hg_field *field, float value) {
    uint32_t unknown = hg_unknown_code(field->bits), exponent = 0;
    if (!hg_is_known(value)) return unknown;
    float steps = (value - field->low) / field->step;
    if (steps < 0) return 0;
    for (; field->floating && steps > 2 << HG_MANTISSA_BITS && exponent < unknown; steps /= 2)
        exponent += 1 << HG_MANTISSA_BITS;
    steps += (float)exponent + 0.5f;
    return steps < (float)unknown ? (uint32_t)steps : unknown - 1;
}

static inline void hg_field_put(hg_bits *to, const hg_field *field, float value) {
    hg_bits_put(to, hg_field_code(field, value), field->bits);
}

/* By long division, since a float is too coarse for a position and 64-bit division takes much flash. */
static inline void hg_field_put_degrees(hg_bits *to, int32_t e7, uint32_t full_e7, unsigned width) {
    uint32_t rest = ((uint32_t)e7 + full_e7) / 2, half_steps = 0, most = hg_unknown_code(width) - 1;
    for (unsigned bit = 0; bit <= width; bit++) {
        rest *= 2, half_steps *= 2;
        if (rest >= full_e7) rest -= full_e7, half_steps++;
    }
    hg_bits_put(to, half_steps < 2 * most ? (half_steps + 1) / 2 : most, width);
}

/* ---- How things stand when an uplink is sent ---- */

#define HG_OTHER HG_DOING_OTHER

typedef struct {
    int behavior; /* HG_GRAZING, HG_RUMINATING, HG_RESTING, HG_WALKING or HG_OTHER; below 0 if unknown */
    int lying;    /* 1 or 0; below 0 if unknown */
    float confidence, window_s;
    float battery_mv;
    int32_t lat_e7, lon_e7; /* in 1e-7 degrees; 0, 0 is no fix. Give each fix only once */
    float fix_age_min;      /* over 30, it is not sent */
} hg_now;

static inline hg_now hg_now_unknown(void) {
    hg_now now = {HG_UNKNOWN, HG_UNKNOWN, HG_UNKNOWN, HG_UNKNOWN, HG_UNKNOWN, 0, 0, 0};
    return now;
}

/* Writes HG_NOW_BYTES, or HG_BRIEF_BYTES if there is no more room. */
static inline void hg_compact_now(hg_bits *to, size_t room, uint16_t model, const hg_now *now) {
    uint32_t oldest_min = hg_unknown_code(HG_FIX_AGE_MIN_BITS) - 1;
    int has_fix = (now->lat_e7 || now->lon_e7) && now->fix_age_min <= (float)oldest_min;
    hg_bits_put(to, HG_MARK_NOW, HG_MARK_BITS);
    hg_bits_put(to, model, HG_MODEL_BITS);
    hg_bits_put(to, now->behavior < 0 ? UINT32_MAX : (uint32_t)now->behavior, HG_BEHAVIOR_BITS);
    hg_bits_put(to, now->lying < 0 ? UINT32_MAX : now->lying != 0, HG_POSTURE_BITS);
    hg_field_put(to, &HG_BATTERY_MV_FIELD, now->battery_mv);
    hg_field_put_degrees(to, has_fix ? now->lat_e7 : 0, 900000000UL, HG_LAT_BITS);
    hg_field_put_degrees(to, has_fix ? now->lon_e7 : 0, 1800000000UL, HG_LON_BITS);
    hg_field_put(to, &HG_FIX_AGE_MIN_FIELD, has_fix ? now->fix_age_min : HG_UNKNOWN);
    if (room < HG_NOW_BYTES) return;
    hg_field_put(to, &HG_CONFIDENCE_FIELD, now->confidence);
    hg_field_put(to, &HG_WINDOW_S_FIELD, now->window_s);
}

/* ---- Intervals. A record is the codes of all HG_FIELDS, packed; a set of fields has a bit for each. ---- */

static inline int hg_is_behavior(int field) { return field >= HG_AT_GRAZING_MIN && field <= HG_AT_WALKING_MIN; }

/* Returns the set of fields that are known. */
static inline unsigned hg_compact_record(uint8_t record[HG_RECORD_BYTES], const hg_totals *totals) {
    float values[HG_FIELD_COUNT], minutes = (float)totals->interval_min, so_far = 0;
    values[HG_AT_COVERAGE] = totals->observed_s > 0 ? totals->observed_s / 60 / minutes : 0;
    for (int each = 0; each < HG_BEHAVIORS; each++)
        values[HG_AT_GRAZING_MIN + each] = totals->minutes[each] >= 0 ? totals->minutes[each] / minutes : HG_UNKNOWN;
    values[HG_AT_ACTIVITY] = totals->activity;
    values[HG_AT_LYING_BOUTS] = totals->lying_bouts;
    values[HG_AT_TEMPERATURE] = totals->temperature;
    values[HG_AT_DISTANCE_M] = totals->distance_m;
    values[HG_AT_GRAVITY_G] = totals->gravity_g;

    hg_bits to = {record, 0};
    unsigned known = 0;
    uint32_t written = 0;
    for (int at = 0; at < HG_FIELD_COUNT; at++) {
        float value = values[at];
        int is_known = hg_is_known(value), adds_up = is_known && hg_is_behavior(at);
        /* It is the behaviors' running sum that is rounded, so that they never come to more than they were. */
        if (adds_up) value = so_far += value;
        if (at <= HG_AT_LYING_MIN && value > 1) value = 1;
        uint32_t code = hg_field_code(&HG_FIELDS[at], value);
        if (adds_up) code -= written, written += code;
        hg_bits_put(&to, code, HG_FIELDS[at].bits);
        known |= (unsigned)is_known << at;
    }
    return known;
}

static inline unsigned hg_compact_interval_bits(unsigned fields) {
    unsigned bits = HG_AGE_BITS;
    for (int at = 0; at < HG_FIELD_COUNT; at++)
        if (fields >> at & 1) bits += HG_FIELDS[at].bits;
    return bits;
}

static inline void hg_compact_header(hg_bits *to, uint8_t mark, uint16_t model, uint8_t interval, uint32_t number) {
    hg_bits_put(to, mark, HG_MARK_BITS);
    hg_bits_put(to, model, HG_MODEL_BITS);
    hg_bits_put(to, interval, HG_INTERVAL_BITS);
    hg_bits_put(to, number, HG_NUMBER_BITS);
}

static inline void hg_compact_interval(hg_bits *to, uint8_t *record, unsigned age, unsigned fields) {
    hg_bits from = {record, 0};
    hg_bits_put(to, age, HG_AGE_BITS);
    for (int at = 0; at < HG_FIELD_COUNT; at++) {
        uint32_t code = hg_bits_get(&from, HG_FIELDS[at].bits);
        if (fields >> at & 1) hg_bits_put(to, code, HG_FIELDS[at].bits);
    }
}

/* Shares lose their lowest bit. `odd` says which way a half goes; let it take turns, or they are biased. */
static inline void hg_compact_brief(hg_bits *to, uint8_t *record, uint32_t odd) {
    hg_bits from = {record, 0};
    uint32_t carried = odd;
    for (int at = 0; at < HG_BRIEF_FIELD_COUNT; at++) {
        unsigned width = HG_FIELDS[at].bits, is_share = at <= HG_AT_LYING_MIN;
        uint32_t code = hg_bits_get(&from, width);
        if (is_share && code != hg_unknown_code(width)) {
            code += hg_is_behavior(at) ? carried : odd;
            if (hg_is_behavior(at)) carried = code & 1;
        }
        hg_bits_put(to, code >> is_share, width - is_share);
    }
}

#endif
