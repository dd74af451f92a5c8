// The RAK1904's LIS3DH. It gathers samples in its FIFO while the processor sleeps.
#pragma once
#include <Arduino.h>
#include <Wire.h>

namespace accelerometer {

constexpr float RATE_HZ = 10;
const uint8_t ADDRESS = 0x18;
const uint8_t CTRL_REG1 = 0x20, CTRL_REG4 = 0x23, CTRL_REG5 = 0x24, OUT_X_L = 0x28, FIFO_CTRL = 0x2E, FIFO_SRC = 0x2F;
const uint8_t AUTO_INCREMENT = 0x80, OVERRUN = 0x40, UNREAD = 0x1F, FIFO_SAMPLES = 32;
const float G_PER_COUNT = 0.002f / 16;  // 2 mg in the highest 12 of 16 bits
const float ASTRAY_MS = 1000;
const uint32_t STOPPED_MS = 10000;

// The sensor's own clock may be several percent off, and tells no times. So its period is learned, and the
// samples' times are steered gently toward the board's.
float periodMs = 1000 / RATE_HZ;
float lagMs;  // of the last sample, behind drainedMs
uint32_t drainedMs;

void set(uint8_t address, uint8_t value) {
  Wire.beginTransmission(ADDRESS);
  Wire.write(address);
  Wire.write(value);
  Wire.endTransmission();
}

bool get(uint8_t address, uint8_t *bytes, size_t length) {
  Wire.beginTransmission(ADDRESS);
  Wire.write((uint8_t)(address | AUTO_INCREMENT));
  if (Wire.endTransmission(false) != 0 || Wire.requestFrom(ADDRESS, length) != length) return false;
  for (size_t each = 0; each < length; each++) bytes[each] = (uint8_t)Wire.read();
  return true;
}

void begin() {
  Wire.begin();
  Wire.setClock(400000);
  set(CTRL_REG1, 0x27);  // 10 Hz, three axes
  set(CTRL_REG4, 0x18);  // 4 g, 12 bits
  set(CTRL_REG5, 0x40);  // with the FIFO
  set(FIFO_CTRL, 0x00);  // emptied
  set(FIFO_CTRL, 0x80);  // and then keeping the newest
  drainedMs = millis();
}

// Gives `take` each sample that has gathered, in g, with its millis().
void drain(void (*take)(uint32_t atMs, const float *g)) {
  uint8_t status = 0, bytes[6];
  const uint32_t nowMs = millis();
  int count = !get(FIFO_SRC, &status, 1) ? 0 : status & OVERRUN ? FIFO_SAMPLES : status & UNREAD;
  if (!count) {
    if (nowMs - drainedMs > STOPPED_MS) begin();  // it may have lost power for a moment
    return;
  }
  // On average, the newest sample is half a period old.
  float errorMs = lagMs + (float)(nowMs - drainedMs) - ((float)count + 0.5f) * periodMs, stepMs = periodMs;
  if (status & OVERRUN || errorMs > ASTRAY_MS || errorMs < -ASTRAY_MS) {
    lagMs = periodMs / 2;
  } else {
    stepMs += errorMs / 100;
    lagMs += (float)(nowMs - drainedMs) - (float)count * stepMs;
    periodMs += errorMs * (float)count / 40000;
  }
  drainedMs = nowMs;
  for (int later = count - 1; later >= 0 && get(OUT_X_L, bytes, sizeof bytes); later--) {
    float g[3];
    for (int axis = 0; axis < 3; axis++) g[axis] = G_PER_COUNT * (int16_t)(bytes[2 * axis] | bytes[2 * axis + 1] << 8);
    int32_t ageMs = (int32_t)(lagMs + (float)later * stepMs);
    if (ageMs <= (int64_t)nowMs) take(nowMs - (uint32_t)ageMs, g);
  }
}

}  // namespace accelerometer
