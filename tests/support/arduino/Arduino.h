// A board for running the sketches on a computer. Its sensor and radio read standard input.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

inline uint32_t now_ms = 0xFFFFFFFFu - 60000;  // millis() wraps after a minute
inline uint32_t millis() { return now_ms; }
inline void delay(uint32_t ms) { now_ms += ms; }

inline int next_byte() {
  int byte = getchar();
  if (byte == EOF) exit(0);
  return byte;
}

inline struct Port {
  void begin(long) {}
  void println(const char *text) { puts(text); }
  void write(const uint8_t *bytes, size_t length) { fwrite(bytes, 1, length, stdout); }
} Serial;

void setup();
void loop();

int main() {
  for (setup();; now_ms += 20) loop();
}
