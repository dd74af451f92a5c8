/* Drives a collar's sender by lines on standard input, and prints each uplink as its time, whether it asked for
 * an answer, its air time and its bytes. support/sender.py writes the lines. */
#include <herdgate_sender.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static hg_sender sender;
static hg_rate rate = HG_RATE_SF9;
static uint8_t interval_min;

static double next(void) {
    double value;
    if (scanf("%lf", &value) != 1) abort();
    return value;
}

static void add(void) {
    hg_activity none = {0, 0};
    hg_totals totals = hg_totals_of(&none, interval_min);
    totals.start_s = (uint32_t)next();
    totals.observed_s = (float)next();
    for (int each = 0; each < HG_BEHAVIORS; each++) totals.minutes[each] = (float)next();
    float *rest[] = {&totals.activity, &totals.lying_bouts, &totals.temperature, &totals.distance_m, &totals.gravity_g};
    for (int each = 0; each < 5; each++) *rest[each] = (float)next();
    hg_sender_add(&sender, &totals);
}

static void send(void) {
    uint32_t time_s = (uint32_t)next();
    int is_forced = (int)next(), is_answered = (int)next();
    hg_now now = hg_now_unknown();
    now.behavior = (int)next(), now.lying = (int)next();
    now.confidence = (float)next(), now.window_s = (float)next(), now.battery_mv = (float)next();
    now.lat_e7 = (int32_t)next(), now.lon_e7 = (int32_t)next(), now.fix_age_min = (float)next();
    if (!is_forced && !hg_sender_due(&sender, &rate, time_s)) return;
    uint8_t *payload = malloc(rate.room); /* so that the sanitizer sees a byte too many */
    size_t length = hg_sender_pack(&sender, &rate, time_s, &now, payload);
    if (length) {
        int asks = hg_sender_asks(&sender, time_s);
        if (asks) hg_sender_answered(&sender, is_answered);
        printf("%" PRIu32 " %d %" PRIu32 " ", time_s, asks, hg_rate_air_us(&rate, length));
        for (size_t each = 0; each < length; each++) printf("%02x", payload[each]);
        puts("");
    }
    free(payload);
}

int main(void) {
    for (char command; scanf(" %c", &command) == 1;) {
        if (command == 'b') {
            interval_min = (uint8_t)next();
            if (!hg_sender_begin(&sender, interval_min, (uint32_t)next())) return 1;
        } else if (command == 'r') {
            rate.spreading_factor = (uint8_t)next(), rate.room = (uint8_t)next(), rate.air_s_a_day = (uint16_t)next();
            rate.overhead = rate.room > HG_BRIEF_BYTES ? 14 : 13;
        } else if (command == 'a') {
            add();
        } else {
            send();
        }
    }
    return 0;
}
