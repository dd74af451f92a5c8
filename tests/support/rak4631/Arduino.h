// A RAK4631 for running LoRaWanCollar on a computer, in made-up time. support/rak4631.py sets its world.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

inline double world(const char *name) { return atof(getenv(name)); }
inline void demand(bool is_true, const char *fault) {
  if (!is_true) fprintf(stderr, "%s\n", fault), exit(2);
}

inline const uint64_t start_ms = (uint64_t)(1000 * world("START")), end_ms = (uint64_t)(1000 * world("END"));
inline uint64_t now_ms = start_ms, fed_ms = start_ms;

const uint32_t WDT_RR_RR_Reload = 0x6E524635;
inline struct { uint32_t CONFIG, CRV, RREN, TASKS_START, RR[8]; } watchdog, *NRF_WDT = &watchdog;

inline uint32_t millis() { return (uint32_t)(now_ms - start_ms); }
inline void delay(uint32_t ms) {
  if (watchdog.RR[0] == WDT_RR_RR_Reload) watchdog.RR[0] = 0, fed_ms = now_ms;
  now_ms += ms;
  demand(now_ms - fed_ms < watchdog.CRV / 32768 * 1000, "the watchdog has bitten");
  if (now_ms >= end_ms) exit(0);
}
inline void NVIC_SystemReset() { printf("%.3f restart\n", (double)now_ms / 1000), exit(0); }

enum { LOW, HIGH, OUTPUT, AR_INTERNAL_3_0 };
const uint8_t WB_A0 = 5, PIN_SERIAL1_TX = 16, WB_IO2 = 34, LED_BLUE = 36, NRF_SPIM2 = 2;
inline uint32_t pin_levels[48];
inline void pinMode(uint32_t, uint32_t) {}
inline void digitalWrite(uint32_t pin, uint32_t level) { pin_levels[pin] = level; }
inline void analogReference(int) {}
inline void analogReadResolution(int) {}
inline uint32_t analogRead(uint32_t) { return 3000; }

struct SPIClass {
  SPIClass(uint8_t, uint8_t, uint8_t, uint8_t) {}
  void begin() {}
};

// The GNSS receiver gives one byte, which stands for a fix, once it has been awake for 15 s under the sky.
inline struct {
  const bool has_sky = world("SKY") != 0;
  uint64_t woken_ms = start_ms;
  uint8_t last[24] = {};
  void begin(unsigned long) {}
  void end() { demand(!woken_ms, "the GNSS receiver was left awake"); }
  void write(uint8_t byte) {
    if (!woken_ms) woken_ms = now_ms;
    memmove(last, last + 1, 23), last[23] = byte;
    if (!memcmp(last, "\xB5\x62\x02\x41\x10\0\0\0\0\0\0\0\0\0\x06\0\0\0\x08\0\0\0\x61\x6B", 24)) woken_ms = 0;
  }
  bool is_read = false;
  int available() { return (is_read = !is_read) && has_sky && woken_ms && now_ms > woken_ms + 15000; }
  int read() { return '$'; }
} Serial1;

void setup();
void loop();

int main() {
  for (setup();;) loop();
}
