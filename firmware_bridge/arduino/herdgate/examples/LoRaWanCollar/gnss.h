// The RAK12500's u-blox receiver, on the serial port of slot A. Between fixes it sleeps in backup mode.
#pragma once
#include <Arduino.h>
#include <TinyGPS++.h>

namespace gnss {

const int32_t MAX_HDOP = 300;  // in hundredths
// Only one sentence of each second has the date. If that was lost, the last date may not go with the time.
const uint32_t MAX_DATE_AGE_MS = 500;

struct Fix {
  int32_t latE7, lonE7;
  uint32_t unixS;
};

TinyGPSPlus parser;

void wake() {
  parser = TinyGPSPlus();
  Serial1.begin(9600);
  for (int each = 0; each < 8; each++) Serial1.write((uint8_t)0xFF);  // any edge wakes it
}

void sleep() {
  // UBX-RXM-PMREQ: for no set time, in backup mode even with USB, until the serial port stirs.
  const uint8_t request[] = {0x02, 0x41, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x06, 0, 0, 0, 0x08, 0, 0, 0};
  uint8_t sum = 0, sumOfSums = 0;
  Serial1.write((uint8_t)0xB5);
  Serial1.write((uint8_t)0x62);
  for (uint8_t byte : request) {
    Serial1.write(byte);
    sum += byte, sumOfSums += sum;
  }
  Serial1.write(sum);
  Serial1.write(sumOfSums);
  delay(10);      // for the last byte to leave
  Serial1.end();  // an open port keeps the processor's fast clock running
  pinMode(PIN_SERIAL1_TX, OUTPUT);
  digitalWrite(PIN_SERIAL1_TX, HIGH);  // a line that floats would wake the receiver
}

// The year is taken to begin in March, so that a leap day is its last.
uint32_t daysSince1970(uint32_t year, uint32_t month, uint32_t day) {
  if (month < 3) year--, month += 12;
  return 365 * year + year / 4 - year / 100 + year / 400 + (153 * (month - 3) + 2) / 5 + day - 719469;
}

// Reads what has come, and says whether there is a good fix. The port holds 60 ms of it.
bool poll(Fix *fix) {
  while (Serial1.available()) parser.encode((char)Serial1.read());
  if (!parser.location.isValid() || !parser.time.isValid() || parser.date.age() > MAX_DATE_AGE_MS) return false;
  if (!parser.hdop.isValid() || parser.hdop.value() > MAX_HDOP || parser.date.year() < 2026) return false;
  fix->latE7 = (int32_t)(parser.location.lat() * 1e7);
  fix->lonE7 = (int32_t)(parser.location.lng() * 1e7);
  fix->unixS = 86400 * daysSince1970(parser.date.year(), parser.date.month(), parser.date.day());
  fix->unixS += 3600U * parser.time.hour() + 60U * parser.time.minute() + parser.time.second();
  return true;
}

}  // namespace gnss
