// The flash is the working directory.
#pragma once
#include "Arduino.h"

inline struct Adafruit_LittleFS {
  bool begin() { return true; }
  bool remove(const char *name) { return !::remove(name); }
} InternalFS;

namespace Adafruit_LittleFS_Namespace {
enum { FILE_O_READ, FILE_O_WRITE };
struct File {
  FILE *file = nullptr;
  explicit File(Adafruit_LittleFS &) {}
  bool open(const char *name, uint8_t mode) { return (file = fopen(name, mode == FILE_O_READ ? "rb" : "wb")); }
  bool seek(uint32_t) { return true; }
  size_t write(const uint8_t *bytes, size_t length) { return fwrite(bytes, 1, length, file); }
  int read(void *bytes, uint16_t length) { return (int)fread(bytes, 1, length, file); }
  void close() { fclose(file); }
};
}  // namespace Adafruit_LittleFS_Namespace
