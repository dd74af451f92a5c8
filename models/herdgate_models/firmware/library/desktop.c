/* The collar on a computer:  cc -std=c99 -Isrc desktop.c -lm -o collar
 *
 * It reads lines of `unix_s,ax,ay,az`, in g and at the recipe's rate, and writes the frames of collar 1, which
 * `herdgate replay` reads. Each holds an uplink that the collar would send at SF9. With --states it writes
 * `unix_s,behavior` for the end of each window, and nothing after the comma where the behavior is unknown. */
#include <stdio.h>
#include <stdlib.h>

#include "herdgate_monitor.h"

enum { INTERVAL_MIN = 15, INTERVAL_S = 60 * INTERVAL_MIN, LINE_BYTES = 1024 };

static const hg_rate RATE = HG_RATE_SF9;
static hg_monitor monitor;
static hg_sender sender;
static hg_collar collar = {1, 1, 0};
static int states_only, any_behavior;

/* Returns 0 unless the line is a time and a value for each channel. */
static int parse(char *line, uint64_t *time_ms, float values[HG_CHANNELS]) {
    char *end;
    double unix_s = strtod(line, &end);
    if (end == line || !(unix_s >= 0 && unix_s < 4e9)) return 0;
    *time_ms = (uint64_t)(1000 * unix_s + 0.5);
    for (int channel = 0; channel < HG_CHANNELS; channel++) {
        end += strspn(end, " \t");
        if (*end != ',') return 0;
        line = end + 1;
        values[channel] = strtof(line, &end);
        if (end == line) values[channel] = NAN; /* an empty cell */
    }
    return end[strspn(end, " \t\r\n")] == '\0';
}

static void print_cell(const char *text) {
    const char *quote = strpbrk(text, ",\"\r\n") ? "\"" : "";
    fputs(quote, stdout);
    for (; *text; text++) {
        if (*text == '"') putchar('"');
        putchar(*text);
    }
    fputs(quote, stdout);
}

static void note_state(void) {
    if (monitor.state.behavior != HG_NONE) any_behavior = 1;
    if (!states_only) return;
    printf("%.13g,", (double)monitor.state.end_ms / 1000);
    if (monitor.state.behavior != HG_NONE) print_cell(HG_BEHAVIOR_NAMES[monitor.state.behavior]);
    putchar('\n');
}

/* Writes an uplink as a frame. Returns 0 if the day's air time does not run to one. */
static int send(uint32_t time_s) {
    uint8_t payload[UINT8_MAX], frame[HG_OVERHEAD + sizeof payload];
    uint64_t time_ms = 1000 * (uint64_t)time_s;
    hg_now now = hg_monitor_now(&monitor, time_ms);
    size_t length = hg_sender_pack(&sender, &RATE, time_s, &now, payload);
    if (!length) return 0;
    fwrite(frame, 1, hg_frame(frame, sizeof frame, &collar, HG_TOTALS, time_ms, payload, length), stdout);
    return 1;
}

/* Sends what a collar would have sent before the sample at `next_s`, which is 0 at the end of the input. */
static void send_what_is_due(uint32_t next_s) {
    uint32_t time_s = (uint32_t)(monitor.state.end_ms / 1000);
    int recording_stops = 0;
    hg_totals totals;
    while (hg_monitor_take(&monitor, &totals)) {
        uint32_t end_s = totals.start_s + INTERVAL_S;
        hg_sender_add(&sender, &totals);
        recording_stops = next_s < end_s || next_s >= end_s + INTERVAL_S;
        if (end_s > time_s) time_s = end_s;
    }
    if (recording_stops) {
        while (!send(time_s)) time_s += 60; /* no later uplink may come to carry these intervals */
    } else if (time_s && hg_sender_due(&sender, &RATE, time_s)) {
        send(time_s);
    }
}

int main(int count, char **arguments) {
    states_only = count == 2 && !strcmp(arguments[1], "--states");
    if (count > 1 && !states_only) {
        fprintf(stderr, "usage: %s [--states] < lines of unix_s,%s\n", arguments[0], HG_CHANNEL_NAMES);
        return 2;
    }
    if (!hg_self_check(&monitor)) {
        fprintf(stderr, "This build does not give the gateway's results for the golden windows.\n");
        return 1;
    }
    hg_monitor_start(&monitor, INTERVAL_MIN);
    hg_sender_begin(&sender, INTERVAL_MIN, HG_MODEL_HASH);

    char line[LINE_BYTES];
    int status = 0;
    for (long number = 1; !status && fgets(line, sizeof line, stdin); number++) {
        uint64_t time_ms;
        float values[HG_CHANNELS];
        if (parse(line, &time_ms, values)) {
            if (hg_monitor_add(&monitor, time_ms, values)) note_state();
            if (!states_only) send_what_is_due((uint32_t)(time_ms / 1000));
        } else if (strpbrk(line, "0123456789")) { /* a header or an empty line has no digit */
            fprintf(stderr, "Line %ld is not unix_s,%s.\n", number, HG_CHANNEL_NAMES);
            status = 2;
        }
    }
    if (hg_monitor_finish(&monitor)) note_state();
    if (!states_only) send_what_is_due(0);
    if (monitor.too_fast) {
        fprintf(stderr, "%lu samples were left out, as they came faster than %g Hz. Make the library with --rate.\n",
                (unsigned long)monitor.too_fast, (double)HG_SENSOR_HZ);
        status = 2;
    }
    if (!status && HG_BEHAVIOR_CLASSES && monitor.state.end_ms && !any_behavior) {
        fprintf(stderr, "No window has a behavior. Samples must come at %g Hz, and be in g, with gravity.\n",
                (double)HG_SENSOR_HZ);
    }
    return status;
}
