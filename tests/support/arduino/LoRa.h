// On the air, a packet is its length in one byte, and then its bytes.
#pragma once
#include "Arduino.h"

inline struct {
  int left = 0, dbm = 17;
  long hz = 0;
  uint32_t free_from_ms = now_ms;
  int begin(long frequency) { return hz = frequency, 1; }
  void setTxPower(int level) { dbm = level; }
  int beginPacket() { return 1; }
  void write(const uint8_t *bytes, size_t length) {
    // Europe allows 14 dBm for 1% of the time at 868.1 MHz, and 7 dBm at any time at 869.85 MHz.
    bool is_seldom = hz == 868100000 && dbm <= 14 && (int32_t)(now_ms - free_from_ms) >= 0;
    if (length > 255 || !(is_seldom || (hz == 869850000 && dbm <= 7))) abort();
    free_from_ms = now_ms + 100 * (uint32_t)(30 + 3 * length / 2);  // the packet's milliseconds at SF7
    putchar((int)length);
    fwrite(bytes, 1, length, stdout);
  }
  int endPacket(bool) { return 1; }
  int parsePacket() { return left = next_byte(); }
  int available() { return left; }
  int read() { return left--, next_byte(); }
} LoRa;
