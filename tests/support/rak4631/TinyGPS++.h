// After each waking, the first fix has lost its sentence with the date, and so has a stale one.
#pragma once
#include <time.h>

#include "Arduino.h"

struct TinyGPSPlus {
  struct Part {
    bool valid;
    tm utc;
    uint32_t age_ms;
    uint32_t age() const { return valid ? age_ms : UINT32_MAX; }
    bool isValid() const { return valid; }
    int32_t value() { return 120; }
    double lat() { return world("LAT"); }
    double lng() { return world("LON"); }
    uint16_t year() { return (uint16_t)(utc.tm_year + 1900); }
    uint8_t month() { return (uint8_t)(utc.tm_mon + 1); }
    uint8_t day() { return (uint8_t)utc.tm_mday; }
    uint8_t hour() { return (uint8_t)utc.tm_hour; }
    uint8_t minute() { return (uint8_t)utc.tm_min; }
    uint8_t second() { return (uint8_t)utc.tm_sec; }
  } location{}, date{}, time{}, hdop{};

  bool encode(char) {
    const time_t seconds = (time_t)(now_ms / 1000), yesterday = seconds - 86400;
    const bool is_first = !location.valid;
    location = date = time = hdop = Part{true, *gmtime(&seconds), 0};
    if (is_first) date = Part{true, *gmtime(&yesterday), 1100};
    return true;
  }
};
