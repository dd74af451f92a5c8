/* A bare collar for QEMU: the self-check, the monitor and the sender, with files in place of sensor and radio.
 * It reads `samples`, and writes a record to `windows` for each state and one to `summary` at the end. */
#include "herdgate_monitor.h"

enum { SYS_OPEN = 1, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 24, READING = 1, WRITING = 5 }; /* semihosting */
enum { EXIT_WELL = 0x20026, EXIT_BADLY = 0x20023, PAINT = 0x5EEDF00D, CALIBRATION_TURNS = 50000 };
#define SYSTICK ((volatile uint32_t *)0xE000E010) /* control, reload value, current value */
#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88)
#define TICK_MASK 0xFFFFFFU
#define APART __attribute__((noinline)) /* so that one step's variables are not on the stack during another */

typedef struct {
    uint64_t time_ms;
    float values[4];
} sample;

extern uint32_t data_source[], data_start[], data_end[], bss_end[], stack_top[];
static const hg_rate RATE = HG_RATE_SF9;
static hg_monitor monitor;
static hg_sender sender;

static uint32_t host(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uint32_t host_file(uint32_t operation, uint32_t first, uint32_t second, uint32_t third) {
    uint32_t arguments[3] = {first, second, third};
    return host(operation, arguments);
}

#define OPEN(name, mode) host_file(SYS_OPEN, (uint32_t)name, mode, sizeof name - 1)
#define TRANSFER(operation, file, record) (host_file(operation, file, (uint32_t)&record, sizeof record) == 0)

/* QEMU's clock moves by a fixed step for each instruction, so ticks count instructions. */
static uint32_t ticks_since_last(void) {
    static uint32_t last;
    __asm__ volatile("" ::: "memory");
    uint32_t now = SYSTICK[2], ticks = (last - now) & TICK_MASK;
    last = now;
    return ticks;
}

static uint32_t ticks_of_known_instructions(void) {
    uint32_t turns = CALIBRATION_TURNS; /* of two instructions each */
    ticks_since_last();
    __asm__ volatile(".syntax unified\n1: subs %0, #1\nbne 1b" : "+l"(turns) : : "cc");
    return ticks_since_last();
}

static APART void send(uint64_t time_ms) {
    uint8_t payload[115];
    hg_now now = hg_monitor_now(&monitor, time_ms);
    __asm__ volatile("" : : "r"(&now) : "memory"); /* position and battery are put in */
    hg_sender_pack(&sender, &RATE, (uint32_t)(time_ms / 1000), &now, payload);
    __asm__ volatile("" : : "r"(payload) : "memory"); /* the radio reads it */
}

static APART void keep_intervals(void) {
    hg_totals totals;
    while (hg_monitor_take(&monitor, &totals)) hg_sender_add(&sender, &totals);
}

/* Returns 0 at the end of the samples. */
static APART int read_sample(uint32_t file, sample *next) { return TRANSFER(SYS_READ, file, *next); }

static APART void report_window(uint32_t file, uint64_t time_ms, uint32_t ticks_before) {
    struct { uint32_t end_s; int32_t behavior; uint32_t ticks, uplink_ticks; } window;
    int due = hg_sender_due(&sender, &RATE, (uint32_t)(time_ms / 1000));
    window.ticks = ticks_before + ticks_since_last();
    if (due) send(time_ms);
    window.uplink_ticks = ticks_since_last();
    window.end_s = (uint32_t)(monitor.state.end_ms / 1000);
    window.behavior = monitor.state.behavior;
    (void)TRANSFER(SYS_WRITE, file, window);
}

static APART void run(void) {
    uint32_t samples = OPEN("samples", READING), windows = OPEN("windows", WRITING), ticks = 0;
    hg_monitor_start(&monitor, 15);
    hg_sender_begin(&sender, 15, HG_MODEL_HASH);
    for (sample next; read_sample(samples, &next);) {
        ticks_since_last();
        int closed = hg_monitor_add(&monitor, next.time_ms, next.values);
        keep_intervals();
        ticks += ticks_since_last();
        if (closed) report_window(windows, next.time_ms, ticks), ticks = 0;
    }
}

static APART int self_check(void) { return hg_self_check(&monitor); }

static APART void summarize(int passed) {
    uint32_t *deepest = bss_end;
    while (*deepest == PAINT) deepest++;
    struct { uint32_t self_check, instructions, ticks, stack_bytes; } summary = {
        (uint32_t)passed, 2 * CALIBRATION_TURNS, ticks_of_known_instructions(), 4 * (uint32_t)(stack_top - deepest)};
    (void)TRANSFER(SYS_WRITE, OPEN("summary", WRITING), summary);
}

static void fault(void) { host(SYS_EXIT, (void *)EXIT_BADLY); }

void reset(void) {
#ifdef __ARM_FP
    COPROCESSOR_ACCESS |= 0xF << 20;
#endif
    volatile uint32_t *word = data_start, *source = data_source;
    while (word < data_end) *word++ = *source++;
    while (word < bss_end) *word++ = 0;
    while ((uint32_t)word < (uint32_t)stack_top - 64) *word++ = PAINT;
    SYSTICK[1] = TICK_MASK;
    SYSTICK[0] = 5; /* on, at the processor's clock */
    int passed = self_check();
    run();
    summarize(passed);
    host(SYS_EXIT, (void *)EXIT_WELL);
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} VECTORS = {stack_top, {reset, fault, fault}};
