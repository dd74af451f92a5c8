/* Prints all that the monitor gives, unrounded, as JSON lines. It reads the same lines as the desktop program.
 * The interval in minutes is its argument. */
#include <stdio.h>
#include <stdlib.h>

#include "herdgate_monitor.h"

static hg_monitor monitor;

static void print(const char *name, float value) {
    if (value > HG_UNKNOWN) printf(", \"%s\": %.9g", name, (double)value);
    else printf(", \"%s\": null", name);
}

static void report(int closed) {
    static const char *const MINUTES[] = {"grazing_min", "ruminating_min", "resting_min", "walking_min", "lying_min"};
    const hg_state *state = &monitor.state;
    if (closed) {
        printf("{\"end\": %.3f", (double)state->end_ms / 1000);
        printf(", \"behavior\": \"%s\"", state->behavior == HG_NONE ? "" : HG_BEHAVIOR_NAMES[state->behavior]);
        printf(", \"posture\": \"%s\"", state->posture == HG_NONE ? "" : state->posture == HG_LYING ? "lying" : "standing");
        print("confidence", state->behavior == HG_NONE ? HG_UNKNOWN : state->confidence);
        puts("}");
    }
    for (hg_totals totals; hg_monitor_take(&monitor, &totals); puts("}")) {
        printf("{\"start\": %lu", (unsigned long)totals.start_s);
        for (int each = 0; each < HG_BEHAVIORS; each++) print(MINUTES[each], totals.minutes[each]);
        print("coverage", totals.observed_s / 60 / (float)totals.interval_min);
        print("activity", totals.activity);
        print("lying_bouts", totals.lying_bouts);
    }
}

int main(int count, char **arguments) {
    if (count != 2 || !hg_self_check(&monitor) || !hg_monitor_start(&monitor, (uint8_t)atoi(arguments[1]))) return 1;
    for (double unix_s; scanf("%lf", &unix_s) == 1;) {
        float values[HG_CHANNELS];
        for (int channel = 0; channel < HG_CHANNELS; channel++) {
            if (scanf(",%f", &values[channel]) != 1) return 1;
        }
        report(hg_monitor_add(&monitor, (uint64_t)(1000 * unix_s + 0.5), values));
    }
    report(hg_monitor_finish(&monitor));
    return 0;
}
