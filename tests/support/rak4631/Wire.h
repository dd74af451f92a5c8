// A LIS3DH on the bus. Its samples are the bytes of standard input, and it stops when they end.
#pragma once
#include "Arduino.h"

inline struct {
  const double period_ms = 1000 / world("SENSOR_HZ");
  uint8_t registers[128] = {}, address = 0, reply[6] = {}, written = 0, replied = 0;
  uint64_t taken = 0;

  void begin() {}
  void setClock(uint32_t) {}
  void beginTransmission(uint8_t device) { demand(device == 0x18, "no such device"), written = 0; }
  void write(uint8_t byte) { (written++ ? registers[address & 127] : address) = byte; }
  uint8_t endTransmission(bool = true) { return 0; }
  int read() { return reply[replied++]; }

  uint8_t requestFrom(uint8_t, size_t count) {
    bool is_set = registers[0x20] == 0x27 && (registers[0x23] & 0x7F) == 0x18;
    demand(is_set && registers[0x24] == 0x40 && registers[0x2E] == 0x80, "the accelerometer is not set up");
    replied = 0;
    if (feof_unlocked(stdin)) return 0;
    if (address == (0x80 | 0x28)) return taken++, (uint8_t)fread_unlocked(reply, 1, count, stdin);
    uint64_t waiting = (uint64_t)((double)(now_ms - start_ms) / period_ms) - taken;
    demand((address & 127) == 0x2F && waiting < 32, "the FIFO has overflowed");
    reply[0] = (uint8_t)(waiting ? waiting : 0x20);
    return 1;
  }
} Wire;
