#pragma once
#include "Arduino.h"

inline struct {
  void begin() {}
  void beginTransmission(uint8_t) {}
  void write(uint8_t) {}
  uint8_t endTransmission(bool = true) { return 0; }
  uint8_t requestFrom(uint8_t, uint8_t count) { return count; }
  int read() { return next_byte(); }
} Wire;
