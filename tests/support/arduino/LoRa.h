// On the air, a packet is its length in one byte, and then its bytes.
#pragma once
#include "Arduino.h"

inline struct {
  int left = 0;
  int begin(long) { return 1; }
  int beginPacket() { return 1; }
  void write(const uint8_t *bytes, size_t length) {
    if (length > 255) abort();
    putchar((int)length);
    fwrite(bytes, 1, length, stdout);
  }
  int endPacket(bool) { return 1; }
  int parsePacket() { return left = next_byte(); }
  int available() { return left; }
  int read() { return left--, next_byte(); }
} LoRa;
