// A collar: an MPU-6050 on I2C and an SX127x radio, with the LoRa library by Sandeep Mistry.
// It sends its activity every 15 minutes. Set SEND_SAMPLES, here and in Receiver, to send the samples in its
// place, from which the gateway tells behavior; that is for a few collars near the receiver (see docs/collars.md).
#include <LoRa.h>
#include <Wire.h>
#include <herdgate.h>

#ifndef SEND_SAMPLES
#define SEND_SAMPLES 0
#endif

const uint32_t COLLAR_NUMBER = 17;  // a different one for each collar
// In Europe, 868.1 MHz allows 14 dBm for 1% of the time. Samples take 12%, which 869.85 MHz allows at 7 dBm.
const long FREQUENCY_HZ = SEND_SAMPLES ? 869850000L : 868100000L;
const int POWER_DBM = SEND_SAMPLES ? 7 : 14;
const uint8_t INTERVAL_MIN = 15, RATE_HZ = 10, MPU = 0x68;
const size_t SPAN = HG_SPAN_S * RATE_HZ;
const hg_imu IMU = {1000000UL / RATE_HZ, HG_ACCELEROMETER, 4, 0};

hg_collar collar = {COLLAR_NUMBER, 0, 0};
hg_activity activity;
int16_t counts[3 * SPAN];
size_t samples, ticks;
uint64_t tick_ms;  // since the start; unlike millis(), it does not wrap after 49 days
uint8_t frame[HG_OVERHEAD + 8 + 3 * SPAN];

void setRegister(uint8_t address, uint8_t value) {
  Wire.beginTransmission(MPU);
  Wire.write(address);
  Wire.write(value);
  Wire.endTransmission();
}

void wakeSensor() {
  setRegister(0x6B, 0x00);  // out of sleep
  setRegister(0x1A, 0x05);  // low-pass at 10 Hz
  setRegister(0x1C, 0x08);  // 4 g
}

bool readSensor(int16_t *xyz) {
  Wire.beginTransmission(MPU);
  Wire.write((uint8_t)0x3B);
  if (Wire.endTransmission(false) != 0 || Wire.requestFrom(MPU, (uint8_t)6) != 6) return false;
  for (int axis = 0; axis < 3; axis++) {
    uint16_t high = (uint16_t)Wire.read();
    xyz[axis] = (int16_t)(high << 8 | (uint16_t)Wire.read());
  }
  return true;
}

void send(size_t length) {
  if (!length || !LoRa.beginPacket()) return;
  LoRa.write(frame, length);
  LoRa.endPacket(true);  // without waiting, so that sampling goes on
}

void sendTotals() {
  hg_totals totals = hg_totals_of(&activity, INTERVAL_MIN);
  uint8_t payload[HG_TOTALS_BYTES];  // over LoRaWAN, these bytes are the whole uplink
  hg_totals_payload(payload, &totals);
  send(hg_frame(frame, sizeof frame, &collar, HG_TOTALS, tick_ms, payload, sizeof payload));
  activity = hg_activity();
}

void setup() {
  Wire.begin();
  wakeSensor();
  while (!LoRa.begin(FREQUENCY_HZ)) delay(1000);
  LoRa.setTxPower(POWER_DBM);  // the library starts at 17
  tick_ms = millis();
}

void loop() {
  const uint32_t period_ms = 1000 / RATE_HZ;
  if ((uint32_t)(millis() - (uint32_t)tick_ms) < period_ms) return;
  tick_ms += period_ms;
  ticks++;
  if (readSensor(counts + 3 * samples)) samples++;
  else wakeSensor();

  if (SEND_SAMPLES) {
    if (ticks % (SPAN / 2)) return;  // half a span fits one radio packet
    uint64_t first_ms = tick_ms - (SPAN / 2 - 1) * period_ms;
    if (samples == SPAN / 2) send(hg_imu_frame(frame, sizeof frame, &collar, first_ms, &IMU, counts, samples));
    samples = ticks = 0;
  } else if (ticks % SPAN == 0) {
    hg_activity_add(&activity, &IMU, counts, samples);
    samples = 0;
    if (ticks == 60U * INTERVAL_MIN * RATE_HZ) {
      sendTotals();
      ticks = 0;
    }
  }
}
