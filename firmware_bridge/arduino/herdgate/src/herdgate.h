/* Collar frames and interval totals for herdgate. C99 or C++, with no allocation and no library calls.
 * docs/collars.md gives the layouts. Bytes are written one at a time, so byte order does not matter. */
#ifndef HERDGATE_H
#define HERDGATE_H

#include <stddef.h>
#include <stdint.h>

enum { HG_IMU = 1, HG_GNSS = 2, HG_STATUS = 3, HG_TOTALS = 4 };           /* kinds of frame */
enum { HG_ACCELEROMETER = 1, HG_GYROSCOPE = 2, HG_MAGNETOMETER = 4 };     /* sensors */
enum { HG_GRAZING, HG_RUMINATING, HG_RESTING, HG_WALKING, HG_LYING, HG_BEHAVIORS };
enum { HG_HEADER_BYTES = 20, HG_OVERHEAD = 24, HG_MOST_PAYLOAD = 1024, HG_TOTALS_BYTES = 24 };

/* ---- Frames. Each encoder returns the frame's length, or 0 if it would not fit in `room`. ---- */

typedef struct {
    uint32_t number;
    uint8_t utc; /* 1 if times are Unix milliseconds, 0 if they count from the collar's start */
    uint16_t sequence;
} hg_collar;

typedef struct {
    uint32_t period_us;
    uint8_t sensors;
    uint8_t range_g;    /* what a count of 32768 is */
    uint16_t range_dps; /* likewise; the magnetometer counts 0.1 uT */
} hg_imu;

static inline uint8_t *hg_put(uint8_t *at, uint32_t value, int bytes) {
    for (; bytes > 0; bytes--, value >>= 8) *at++ = (uint8_t)value;
    return at;
}

static inline uint32_t hg_crc32(const uint8_t *bytes, size_t length) {
    uint32_t crc = 0xFFFFFFFFUL;
    while (length--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320UL : 0);
    }
    return ~crc;
}

static inline int hg_fits(size_t room, size_t length) {
    return length <= HG_MOST_PAYLOAD && length + HG_OVERHEAD <= room;
}

/* Puts the header and the CRC around a payload that is already in its place. */
static inline size_t hg_seal(uint8_t *frame, hg_collar *collar, uint8_t kind, uint64_t time_ms, size_t length) {
    uint8_t *at = hg_put(frame, 0x5AA5, 2);
    at = hg_put(at, kind, 1);
    at = hg_put(at, collar->utc != 0, 1);
    at = hg_put(at, (uint32_t)length, 2);
    at = hg_put(at, collar->sequence++, 2);
    at = hg_put(at, collar->number, 4);
    at = hg_put(at, (uint32_t)time_ms, 4);
    at = hg_put(at, (uint32_t)(time_ms >> 32), 4);
    hg_put(at + length, hg_crc32(frame + 2, HG_HEADER_BYTES - 2 + length), 4);
    return length + HG_OVERHEAD;
}

/* For HG_GNSS the payload is whole NMEA sentences; for HG_TOTALS, what hg_totals_payload wrote. */
static inline size_t hg_frame(uint8_t *frame, size_t room, hg_collar *collar, uint8_t kind, uint64_t time_ms,
                              const void *payload, size_t length) {
    if (!hg_fits(room, length)) return 0;
    for (size_t i = 0; i < length; i++) frame[HG_HEADER_BYTES + i] = ((const uint8_t *)payload)[i];
    return hg_seal(frame, collar, kind, time_ms, length);
}

/* `counts` has three values for each sensor present, sample after sample. The time is the first sample's. */
static inline size_t hg_imu_frame(uint8_t *frame, size_t room, hg_collar *collar, uint64_t time_ms,
                                  const hg_imu *imu, const int16_t *counts, size_t samples) {
    size_t values = 3 * samples * (size_t)((imu->sensors & 1) + (imu->sensors >> 1 & 1) + (imu->sensors >> 2 & 1));
    if (samples > HG_MOST_PAYLOAD || !hg_fits(room, 8 + 2 * values)) return 0;
    uint8_t *at = hg_put(frame + HG_HEADER_BYTES, imu->period_us, 4);
    at = hg_put(at, imu->sensors, 1);
    at = hg_put(at, imu->range_g, 1);
    at = hg_put(at, imu->range_dps, 2);
    for (size_t i = 0; i < values; i++) at = hg_put(at, (uint16_t)counts[i], 2);
    return hg_seal(frame, collar, HG_IMU, time_ms, 8 + 2 * values);
}

static inline size_t hg_status_frame(uint8_t *frame, size_t room, hg_collar *collar, uint64_t time_ms,
                                     int16_t centidegrees, uint16_t battery_mv) {
    uint8_t payload[4];
    hg_put(hg_put(payload, (uint16_t)centidegrees, 2), battery_mv, 2);
    return hg_frame(frame, room, collar, HG_STATUS, time_ms, payload, sizeof payload);
}

/* For a receiver: whether a packet is one whole, undamaged frame. */
static inline int hg_is_frame(const uint8_t *packet, size_t length) {
    return length >= HG_OVERHEAD && packet[0] == 0xA5 && packet[1] == 0x5A &&
           (packet[4] | (size_t)packet[5] << 8) == length - HG_OVERHEAD &&
           hg_crc32(packet + 2, length - 2) == 0x2144DF1CUL;
}

/* ---- Activity: the mean length of the dynamic acceleration in milli-g, as the gateway works it out. ---- */

#define HG_SPAN_S 5

/* Start an interval by setting this to zeros. */
typedef struct {
    float sum;        /* of each span's activity times its seconds */
    float observed_s; /* spans in which the accelerometer does not read about 1 g are left out */
} hg_activity;

static inline float hg_sqrt(float square) {
    float scale = 1, root = 1.5f;
    if (!(square > 1e-30f && square < 1e30f)) return 0;
    for (; square > 4; square /= 4) scale *= 2;
    for (; square < 1; square *= 4) scale /= 2;
    for (int step = 0; step < 4; step++) root = (root + square / root) / 2;
    return root * scale;
}

/* Adds a span of HG_SPAN_S seconds, laid out as for hg_imu_frame. */
static inline void hg_activity_add(hg_activity *activity, const hg_imu *imu, const int16_t *counts,
                                   size_t samples) {
    size_t stride = 3 * (size_t)(1 + (imu->sensors >> 1 & 1) + (imu->sensors >> 2 & 1));
    float g = (float)imu->range_g / 32768, n = (float)samples, mean[3] = {0, 0, 0};
    float steady = 0, lengths = 0, squares = 0;
    if (samples < 2 || !(imu->sensors & HG_ACCELEROMETER)) return;
    for (size_t axis = 0; axis < 3; axis++) {
        int32_t total = 0;
        for (size_t i = 0; i < samples; i++) total += counts[i * stride + axis];
        mean[axis] = (float)total / n * g;
        steady += mean[axis] * mean[axis];
    }
    for (size_t i = 0; i < samples; i++) {
        float square = 0;
        for (size_t axis = 0; axis < 3; axis++) {
            float dynamic = (float)counts[i * stride + axis] * g - mean[axis];
            square += dynamic * dynamic;
        }
        lengths += hg_sqrt(square);
        squares += square;
    }
    if (steady >= 1.6f * 1.6f || steady + squares / n <= 0.6f * 0.6f) return;
    float seconds = n * (float)imu->period_us / 1e6f;
    /* Taking out the mean of few samples takes some of the motion with it; the root puts that back. */
    activity->sum += 1000 * lengths / n * hg_sqrt(n / (n - 1)) * seconds;
    activity->observed_s += seconds;
}

/* ---- Totals: a LoRaWAN payload, or that of an HG_TOTALS frame. ---- */

#define HG_UNKNOWN (-1000)

/* A float's bits without its sign, which are in the order of its size, with NaN above infinity. The nRF52's core
 * builds with -Ofast, under which a comparison with NaN may come out true, so NaN is told by these. */
static inline uint32_t hg_size_bits(float value) {
    union {
        float value;
        uint32_t bits;
    } both = {value};
    return both.bits & 0x7FFFFFFFUL;
}

static inline int hg_is_nan(float value) { return hg_size_bits(value) > 0x7F800000UL; }

/* Many sensors' drivers give NaN when a reading fails, which is as good as HG_UNKNOWN. */
static inline int hg_is_known(float value) { return !hg_is_nan(value) && value > HG_UNKNOWN; }

typedef struct {
    uint8_t interval_min;
    uint32_t start_s; /* Unix seconds; 0 without a clock, if it is sent as soon as the interval ends */
    float observed_s;
    float activity;
    float minutes[HG_BEHAVIORS];
    float lying_bouts, distance_m;
    int32_t lat_e7, lon_e7; /* in 1e-7 degrees */
    float fix_age_min;      /* at the interval's end */
    float temperature, battery_mv;
    float gravity_g; /* the mean length of the acceleration; only the compact payload has it */
} hg_totals;

/* An interval's totals with only its activity known. Fill in what else the collar measures. */
static inline hg_totals hg_totals_of(const hg_activity *activity, uint8_t interval_min) {
    hg_totals totals;
    totals.interval_min = interval_min;
    totals.start_s = 0;
    totals.observed_s = activity->observed_s;
    totals.activity = activity->observed_s > 0 ? activity->sum / activity->observed_s : HG_UNKNOWN;
    for (int each = 0; each < HG_BEHAVIORS; each++) totals.minutes[each] = HG_UNKNOWN;
    totals.lying_bouts = totals.distance_m = totals.temperature = totals.battery_mv = HG_UNKNOWN;
    totals.gravity_g = HG_UNKNOWN;
    totals.lat_e7 = totals.lon_e7 = 0;
    totals.fix_age_min = 0;
    return totals;
}

/* Rounds a value into a field, and holds it at `most`. A field's highest value says that it is unknown. */
static inline uint8_t *hg_put_known(uint8_t *at, float value, uint32_t most, int bytes) {
    if (hg_is_nan(value) || value < 0) return hg_put(at, 0xFFFFU, bytes);
    return hg_put(at, value < (float)most ? (uint32_t)(value + 0.5f) : most, bytes);
}

static inline uint8_t *hg_put_degrees(uint8_t *at, int32_t e7, int32_t full_e7) {
    int64_t steps = ((int64_t)e7 * 0x800000L + (e7 < 0 ? -full_e7 : full_e7) / 2) / full_e7;
    return hg_put(at, (uint32_t)(steps < 0x800000L ? steps : 0x7FFFFFL), 3);
}

static inline void hg_totals_payload(uint8_t payload[HG_TOTALS_BYTES], const hg_totals *totals) {
    float share = 250 / (float)totals->interval_min; /* of one minute */
    uint8_t *at = hg_put(payload, 0xC1, 1);
    at = hg_put(at, totals->interval_min, 1);
    at = hg_put(at, totals->start_s ? totals->start_s / 60 % 0x8000UL : 0xFFFFUL, 2);
    at = hg_put_known(at, totals->observed_s / 60 * share, 250, 1);
    at = hg_put_known(at, totals->activity * 10, 0xFFFEUL, 2);
    for (int each = 0; each < HG_BEHAVIORS; each++) at = hg_put_known(at, totals->minutes[each] * share, 250, 1);
    at = hg_put_known(at, totals->lying_bouts, 254, 1);
    at = hg_put_known(at, totals->distance_m, 0xFFFEUL, 2);
    at = hg_put_degrees(at, totals->lat_e7, 900000000L);
    at = hg_put_degrees(at, totals->lon_e7, 1800000000L);
    at = hg_put_known(at, totals->fix_age_min, 255, 1); /* an older fix is no fix */
    at = hg_put_known(at, (totals->temperature + 40) * 2, 254, 1);
    hg_put_known(at, totals->battery_mv / 20, 254, 1);
}

#endif
