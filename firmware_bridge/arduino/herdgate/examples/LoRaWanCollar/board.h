// The RAK4631 itself: its clock, battery, watchdog and flash.
#pragma once
#include <Arduino.h>
#include <InternalFileSystem.h>

namespace board {

const uint32_t WATCHDOG_S = 120;
const int64_t CLOCK_LEEWAY_MS = 2000;  // each correction costs a window, so small ones are not made
const float BATTERY_MV_PER_COUNT = 1.73f * 3000 / 4096;  // the base board's divider, and the converter's range

bool knowsTime;
uint64_t startUnixMs;

// Until the time is known, this counts from the start.
uint64_t unixMs(uint32_t atMs) { return startUnixMs + atMs; }

void setTime(uint64_t nowUnixMs) {
  int64_t errorMs = (int64_t)(nowUnixMs - unixMs(millis()));
  if (errorMs > CLOCK_LEEWAY_MS || errorMs < -CLOCK_LEEWAY_MS) startUnixMs = nowUnixMs - millis();
  knowsTime = true;
}

void begin() {
  NRF_WDT->CONFIG = 1;  // it runs while the processor sleeps
  NRF_WDT->CRV = 32768 * WATCHDOG_S;
  NRF_WDT->RREN = 1;
  NRF_WDT->TASKS_START = 1;
  pinMode(WB_IO2, OUTPUT);
  digitalWrite(WB_IO2, HIGH);  // the modules' supply stays on, so that the receiver remembers its satellites
  analogReference(AR_INTERNAL_3_0);
  analogReadResolution(12);
  InternalFS.begin();
}

void feedWatchdog() { NRF_WDT->RR[0] = WDT_RR_RR_Reload; }

// Blinks until the watchdog starts the collar again.
void fail() {
  pinMode(LED_BLUE, OUTPUT);
  for (bool isOn = true;; isOn = !isOn) {
    digitalWrite(LED_BLUE, isOn);
    delay(isOn ? 50 : 950);
  }
}

float batteryMv() { return BATTERY_MV_PER_COUNT * (float)analogRead(WB_A0); }

// The flash lasts some 10,000 writes, so nothing is saved with each uplink.
void save(const char *name, const void *bytes, size_t length) {
  Adafruit_LittleFS_Namespace::File file(InternalFS);
  if (!file.open(name, Adafruit_LittleFS_Namespace::FILE_O_WRITE)) return;
  file.seek(0);
  file.write((const uint8_t *)bytes, length);
  file.close();
}

bool load(const char *name, void *bytes, size_t length) {
  Adafruit_LittleFS_Namespace::File file(InternalFS);
  if (!file.open(name, Adafruit_LittleFS_Namespace::FILE_O_READ)) return false;
  bool isWhole = file.read(bytes, (uint16_t)length) == (int)length;
  file.close();
  return isWhole;
}

// For what is out of date as soon as it has been used.
bool takeSaved(const char *name, void *bytes, size_t length) {
  bool isWhole = load(name, bytes, length);
  InternalFS.remove(name);
  return isWhole;
}

}  // namespace board
