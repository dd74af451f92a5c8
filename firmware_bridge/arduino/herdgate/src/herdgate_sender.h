/* Keeps a collar's last intervals, and packs them into uplinks of the compact payload. C99 or C++, with no
 * allocation and no library calls.
 *
 * A collar cannot afford to ask whether each uplink arrived, and an answer would not tell whether the gateway
 * was listening. So each interval is sent five times unasked: at once, in the next uplink, and after 2, 6 and
 * 14 hours. That mends lost uplinks and short absences. For long ones, a collar that can hear the network asks
 * for an answer every three hours. When one comes after one that did not, all since the last is sent twice more.
 * Where room or air time is short, the earlier of these copies go first, and among them the newer intervals.
 *
 * Air time is a debt that is paid off at 90% of the day's allowance, and may never pass 10% of it. So no 24 hours
 * take more than the allowance, however the functions are called.
 *
 * Each `time_s` is in seconds on any steady clock. Uplinks fall due at its round times, so shift it by a few
 * minutes that differ from collar to collar, or the whole herd speaks at once. */
#ifndef HERDGATE_SENDER_H
#define HERDGATE_SENDER_H

#include "herdgate_compact.h"

#ifndef HG_BACKLOG
#define HG_BACKLOG 96 /* intervals that are kept, in 11 bytes each */
#endif
#if HG_BACKLOG < 1 || HG_BACKLOG > 255
#error "HG_BACKLOG must be from 1 to 255"
#endif

#define HG_NO_MODEL 0 /* for a collar that tells only activity */

/* ---- The radio ---- */

typedef struct {
    uint8_t spreading_factor; /* 7 to 12, at 125 kHz and a coding rate of 4/5 */
    uint8_t room;             /* the longest payload, from HG_BRIEF_BYTES up */
    uint8_t overhead;         /* the bytes that go with it: 13 for LoRaWAN and 1 to ask, or HG_OVERHEAD for a frame */
    uint16_t air_s_a_day;     /* The Things Network allows 30, and a duty cycle of 1% is 864, the most */
} hg_rate;

#define HG_RATE_SF9 {9, 115, 14, 30} /* DR3 of EU868 */

/* How long a LoRa packet of this many bytes is on the air. */
static inline uint32_t hg_air_us(unsigned spreading_factor, size_t bytes) {
    uint32_t per_block = 4 * (spreading_factor >= 11 ? spreading_factor - 2 : spreading_factor);
    uint32_t blocks = (8 * (uint32_t)bytes + 44 - 4 * spreading_factor + per_block - 1) / per_block;
    uint32_t quarter_symbols = 49 + 4 * (8 + 5 * blocks); /* the preamble has 12.25 symbols */
    return quarter_symbols * ((uint32_t)2 << spreading_factor);
}

static inline uint32_t hg_rate_air_us(const hg_rate *rate, size_t length) {
    return hg_air_us(rate->spreading_factor, length + rate->overhead);
}

static inline uint32_t hg_rate_earned_us(const hg_rate *rate, uint32_t seconds) {
    return (seconds < 86400 ? seconds : 86400) * rate->air_s_a_day * 52 / 5;
}

/* ---- The backlog ---- */

/* An interval's copies, a bit each, in the order of their urgency; and how old it must be for each. */
enum { HG_COPIES = 7, HG_USUAL_COPIES = 0x73, HG_BACKLOG_COPIES = 0x0C, HG_PACKED = 0x80 };
static const uint16_t HG_COPY_AFTER_MIN[HG_COPIES] = {0, 0, 0, 0, 2 * 60, 6 * 60, 14 * 60};
enum { HG_ASK_EVERY_S = 3 * 3600, HG_GRAVITY_INTERVALS = 8 };

typedef struct {
    uint8_t record[HG_RECORD_BYTES];
    uint8_t copies; /* those still to be sent; HG_PACKED while it is in the uplink that is being made */
} hg_kept;

typedef struct {
    uint32_t newest; /* the newest interval's number */
    uint32_t debt_us, debt_at_s;
    uint32_t packed_at_s, ask_from_s;
    uint16_t model;
    uint16_t fields;        /* those that have ever been known */
    uint8_t interval;       /* its place in HG_INTERVALS_MIN */
    uint8_t has_clock, has_packed, was_unanswered, turn;
    uint8_t unanswered;     /* intervals since the network last answered */
    uint8_t gravity_left;   /* intervals for which gravity is still worth its bits */
    hg_kept kept[HG_BACKLOG];
} hg_sender;

static inline hg_kept *hg_sender_kept(hg_sender *sender, unsigned age) {
    return &sender->kept[(sender->newest + HG_BACKLOG - age) % HG_BACKLOG];
}

/* `model_hash` is the eight hex digits that end the bundle's id, or HG_NO_MODEL. Returns 0 for an interval that
 * is not in HG_INTERVALS_MIN. */
static inline int hg_sender_begin(hg_sender *sender, uint8_t interval_min, uint32_t model_hash) {
    for (size_t each = 0; each < sizeof *sender; each++) ((uint8_t *)sender)[each] = 0;
    uint16_t name = (uint16_t)(model_hash >> 16), none = UINT16_MAX;
    sender->model = model_hash == HG_NO_MODEL ? none : name == none ? (uint16_t)(none - 1) : name;
    sender->fields = 1 << HG_AT_COVERAGE;
    sender->gravity_left = HG_GRAVITY_INTERVALS;
    for (uint8_t place = 0; place < sizeof HG_INTERVALS_MIN; place++)
        if (HG_INTERVALS_MIN[place] == interval_min) return sender->interval = place, 1;
    return 0;
}

/* Adds an interval that has ended. Without a clock (`start_s` is 0), add every one, and send only just after
 * adding. The newest, added again, is replaced. A clock that goes further back, or is set for the first time,
 * empties the backlog. */
static inline void hg_sender_add(hg_sender *sender, const hg_totals *totals) {
    uint8_t has_clock = totals->start_s != 0;
    uint32_t number = has_clock ? totals->start_s / 60 / HG_INTERVALS_MIN[sender->interval] : sender->newest + 1;
    uint32_t passed = number - sender->newest;
    if (passed > HG_BACKLOG || has_clock != sender->has_clock) passed = HG_BACKLOG;
    sender->newest = number, sender->has_clock = has_clock;
    for (unsigned age = 0; age < passed; age++) {
        hg_sender_kept(sender, age)->copies = 0;
        hg_sender_kept(sender, age)->record[0] = UINT8_MAX; /* an unknown coverage marks a gap */
        if (sender->unanswered < HG_BACKLOG) sender->unanswered++;
    }
    hg_kept *kept = hg_sender_kept(sender, 0);
    sender->fields |= (uint16_t)hg_compact_record(kept->record, totals);
    kept->copies = HG_USUAL_COPIES;
    /* Gravity raises the alert for a wrong unit. It ends it too, which is why it is also told after a start. */
    if (!hg_is_known(totals->activity)) sender->gravity_left = HG_GRAVITY_INTERVALS;
    else if (sender->gravity_left) sender->gravity_left--;
}

static inline unsigned hg_sender_fields(const hg_sender *sender) {
    return sender->gravity_left ? sender->fields : sender->fields & ~(1U << HG_AT_GRAVITY_G);
}

/* ---- Asking the network ---- */

/* Whether this uplink should ask for an answer, such as the time. At most eight do in a day. */
static inline int hg_sender_asks(hg_sender *sender, uint32_t time_s) {
    if (sender->ask_from_s - time_s - 1 < HG_ASK_EVERY_S) return 0;
    sender->ask_from_s = time_s + HG_ASK_EVERY_S;
    return 1;
}

/* Call this after each uplink that asked. */
static inline void hg_sender_answered(hg_sender *sender, int is_answered) {
    for (unsigned age = 0; is_answered && sender->was_unanswered && age < sender->unanswered; age++) {
        hg_kept *kept = hg_sender_kept(sender, age);
        hg_bits from = {kept->record, 0};
        if (hg_bits_get(&from, HG_COVERAGE_BITS) != hg_unknown_code(HG_COVERAGE_BITS))
            kept->copies |= HG_BACKLOG_COPIES;
    }
    sender->was_unanswered = !is_answered;
    if (is_answered) sender->unanswered = 0;
}

/* ---- When to send ---- */

/* Whether a payload of this length may go on the air now. */
static inline int hg_sender_affords(hg_sender *sender, const hg_rate *rate, uint32_t time_s, size_t length) {
    uint32_t earned_us = hg_rate_earned_us(rate, time_s > sender->debt_at_s ? time_s - sender->debt_at_s : 0);
    sender->debt_us -= earned_us < sender->debt_us ? earned_us : sender->debt_us;
    sender->debt_at_s = time_s;
    return sender->debt_us + hg_rate_air_us(rate, length) <= 100000UL * rate->air_s_a_day;
}

/* Counts a packet that was not packed here, such as a request to join. */
static inline void hg_sender_spend(hg_sender *sender, const hg_rate *rate, size_t length) {
    sender->debt_us += hg_rate_air_us(rate, length);
}

/* The length of an uplink with this many intervals. */
static inline size_t hg_sender_length(const hg_sender *sender, unsigned intervals) {
    return HG_NOW_BYTES + HG_HEADER_BLOCK_BYTES + (intervals * hg_compact_interval_bits(hg_sender_fields(sender)) + 7) / 8;
}

/* The shortest time between uplinks at which the allowance pays for three copies of each interval, or for
 * all that fit. Only if three do not fit is there more than one uplink to an interval. */
static inline uint32_t hg_sender_period_s(const hg_sender *sender, const hg_rate *rate) {
    static const uint8_t periods_min[] = {1, 5, 10, 15, 20, 30, 60, 120, 180, 240};
    unsigned interval_min = HG_INTERVALS_MIN[sender->interval], period_min = 0;
    int is_cramped = rate->room < hg_sender_length(sender, 3);
    for (size_t each = 0; each < sizeof periods_min; each++) {
        period_min = periods_min[each];
        if (is_cramped ? 3 * period_min < interval_min : period_min % interval_min != 0) continue;
        size_t length = hg_sender_length(sender, 3 * period_min / interval_min);
        if (hg_rate_air_us(rate, length < rate->room ? length : rate->room) <= hg_rate_earned_us(rate, 60 * period_min))
            break;
    }
    return 60 * period_min;
}

/* Whether it is time for an uplink. Ask as often as you like. */
static inline int hg_sender_due(hg_sender *sender, const hg_rate *rate, uint32_t time_s) {
    uint32_t period_s = hg_sender_period_s(sender, rate);
    size_t length = hg_sender_length(sender, 2);
    if (sender->has_packed && time_s / period_s == sender->packed_at_s / period_s) return 0;
    return hg_sender_affords(sender, rate, time_s, length < rate->room ? length : rate->room);
}

/* ---- What to send ---- */

/* Takes the most urgent copy of an interval that is not yet in this uplink. Returns its age, or -1. */
static inline int hg_sender_take(hg_sender *sender) {
    unsigned interval_min = HG_INTERVALS_MIN[sender->interval]; /* signed division takes 460 bytes on an M0+ */
    for (unsigned copy = 0; copy < HG_COPIES; copy++) {
        for (unsigned age = HG_COPY_AFTER_MIN[copy] / interval_min; age < HG_BACKLOG; age++) {
            hg_kept *kept = hg_sender_kept(sender, age);
            if ((kept->copies & (HG_PACKED | 1U << copy)) != 1U << copy) continue;
            kept->copies ^= (uint8_t)(HG_PACKED | 1U << copy);
            return (int)age;
        }
    }
    return -1;
}

static inline void hg_sender_header(const hg_sender *sender, hg_bits *to, uint8_t mark, uint32_t age) {
    uint32_t number = sender->has_clock ? (sender->newest - age) % HG_NUMBER_WRAP : HG_NUMBER_WRAP + age;
    hg_compact_header(to, mark, sender->model, sender->interval, number);
}

/* Adds a block with as many intervals as are due and fit. There must be room for a brief one. */
static inline void hg_sender_put_intervals(hg_sender *sender, hg_bits *to, size_t room) {
    unsigned fields = hg_sender_fields(sender), bits = hg_compact_interval_bits(fields);
    int age = hg_sender_take(sender);
    if (age < 0) return;
    if (to->place + 8 * HG_HEADER_BLOCK_BYTES + bits > 8 * room) {
        hg_sender_header(sender, to, HG_MARK_BRIEF, (uint32_t)age);
        hg_compact_brief(to, hg_sender_kept(sender, (unsigned)age)->record, (sender->newest - (uint32_t)age) & 1);
    } else {
        hg_sender_header(sender, to, HG_MARK_INTERVALS, 0);
        hg_bits_put(to, fields >> 1, HG_FIELD_COUNT - 1); /* coverage is always there */
        do hg_compact_interval(to, hg_sender_kept(sender, (unsigned)age)->record, (unsigned)age, fields);
        while (to->place + bits <= 8 * room && (age = hg_sender_take(sender)) >= 0);
    }
    for (size_t each = 0; each < HG_BACKLOG; each++) sender->kept[each].copies &= (uint8_t)~HG_PACKED;
}

/* Whether the next uplink tells how things stand, so that a fix is worth taking. Where that and an interval do
 * not fit together, every third does. */
static inline int hg_sender_tells_now(const hg_sender *sender, const hg_rate *rate) {
    return rate->room >= hg_sender_length(sender, 1) || sender->turn == 2;
}

/* Writes an uplink of at most `rate->room` bytes, and counts its air time. Returns its length, or 0 if the
 * allowance does not run to one. */
static inline size_t hg_sender_pack(hg_sender *sender, const hg_rate *rate, uint32_t time_s, const hg_now *now,
                                    uint8_t *payload) {
    hg_bits to = {payload, 0};
    size_t room = rate->room, with_one = hg_sender_length(sender, 1);
    while (!hg_sender_affords(sender, rate, time_s, room))
        if (room-- <= with_one) return 0;
    if (room < HG_BRIEF_BYTES) return 0;
    if (hg_sender_tells_now(sender, rate)) hg_compact_now(&to, room, sender->model, now);
    if (room >= with_one || !to.place) hg_sender_put_intervals(sender, &to, room);
    if (!to.place) hg_compact_now(&to, room, sender->model, now);
    size_t length = (to.place + 7) / 8;
    hg_sender_spend(sender, rate, length);
    sender->turn = (uint8_t)((sender->turn + 1U) % 3);
    sender->packed_at_s = time_s, sender->has_packed = 1;
    return length;
}

#endif
