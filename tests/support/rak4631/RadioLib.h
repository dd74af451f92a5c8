// A stand-in for the calls that the collar makes of RadioLib 7, and for the network. It prints each packet.
#pragma once
#include <math.h>

#include <random>

#include "Arduino.h"

typedef unsigned long RadioLibTime_t;
enum { RADIOLIB_ERR_NONE, RADIOLIB_LORAWAN_MAC_DEVICE_TIME = 0x0D, RADIOLIB_SX126X_SYNC_WORD_PUBLIC = 0x34 };
enum { RADIOLIB_LORAWAN_NONCES_BUF_SIZE = 14, RADIOLIB_LORAWAN_SESSION_BUF_SIZE = 300 };
#define RADIOLIB_LORAWAN_FHDR_FOPTS_MAX_LEN 15

struct LoRaWANBand_t {
  uint8_t payloadLenMax[6];
  int8_t powerMax;
  int slowest, duty_cycle_wait;
};
inline const LoRaWANBand_t EU868 = {{51, 51, 51, 115, 242, 242}, 16, 12, 100}, US915 = {{11, 53, 125, 242}, 30, 10, 0};

struct Module {
  Module(uint32_t, uint32_t, uint32_t, uint32_t, SPIClass &) {}
};

struct SX1262 {
  bool is_awake = true;
  SX1262(Module *) {}
  int16_t begin(float, float, uint8_t, uint8_t, uint8_t, int8_t, uint16_t, float) { return 0; }
  int16_t setDio2AsRfSwitch(bool) { return 0; }
  int16_t setCurrentLimit(float) { return 0; }
  int16_t standby() { return is_awake = true, 0; }
  int16_t sleep() { return is_awake = false, 0; }
};

class LoRaWANNode {
 public:
  typedef void (*SleepCb_t)(RadioLibTime_t ms);
  LoRaWANNode(SX1262 *radio, const LoRaWANBand_t *band, uint8_t) : radio(radio), band(band), power(band->powerMax) {}
  int16_t beginOTAA(uint64_t, uint64_t, const uint8_t *, const uint8_t *) { return 0; }
  void setSleepFunction(SleepCb_t function) { rest = function; }
  void setADR(bool) {}
  void setDutyCycle(bool) {}
  int16_t setDatarate(uint8_t rate) { return data_rate = rate, 0; }
  int16_t setTxPower(int8_t dbm) { return power = dbm, 0; }
  bool isActivated() { return is_joined; }
  void clearSession() { is_joined = false; }
  uint8_t *getBufferNonces() { return (uint8_t *)nonces; }
  uint8_t *getBufferSession() { return (uint8_t *)session; }
  int16_t setBufferNonces(const uint8_t *saved) { return memcpy(nonces, saved, sizeof nonces), 0; }
  int16_t setBufferSession(const uint8_t *saved) { return memcpy(session, saved, sizeof session), is_restored = true, 0; }
  RadioLibTime_t timeUntilUplink() { return now_ms < free_from_ms ? free_from_ms - now_ms : 0; }
  int16_t sendMacCommandReq(uint8_t) { return is_asking = true, 0; }
  uint8_t getMaxPayloadLen() { return (uint8_t)(band->payloadLenMax[data_rate] - is_asking); }

  int16_t activateOTAA() {
    if (is_restored) return is_restored = false, is_joined = true, -1117;
    is_joined = transmit("join", nonces[0]++, nullptr, 0, 23, true);
    session[0] = 0;
    return is_joined ? -1118 : -1116;
  }

  int16_t sendReceive(const uint8_t *payload, size_t length, uint8_t) {
    demand(is_joined && length <= getMaxPayloadLen(), "an uplink that cannot be sent");
    is_answered = transmit("uplink", session[0]++, payload, length, 13U + is_asking, is_asking);
    is_asking = false;
    return is_answered;
  }

  int16_t getMacDeviceTimeAns(uint32_t *seconds, uint16_t *milliseconds, bool) {
    *seconds = (uint32_t)(now_ms / 1000), *milliseconds = (uint16_t)(now_ms % 1000);
    return is_answered ? 0 : -1110;
  }

 private:
  SX1262 *radio;
  const LoRaWANBand_t *band;
  SleepCb_t rest = nullptr;
  int8_t power;
  uint8_t data_rate = 0;
  uint16_t nonces[RADIOLIB_LORAWAN_NONCES_BUF_SIZE / 2] = {}, session[RADIOLIB_LORAWAN_SESSION_BUF_SIZE / 2] = {};
  bool is_joined = false, is_restored = false, is_asking = false, is_answered = false;
  uint64_t free_from_ms = 0;
  std::mt19937 chance{(uint32_t)world("SEED")};

  // AWAY has the first and last second of each time out of range.
  bool gets_through() {
    char *text = getenv("AWAY");
    for (double from, now = (double)now_ms / 1000; (from = strtod(text, &text)) > 0;)
      if (now < strtod(text, &text) && now >= from) return false;
    return (double)chance() >= world("LOSS") * (double)chance.max();
  }

  // Returns whether an answer came.
  bool transmit(const char *kind, int counter, const uint8_t *payload, size_t length, size_t overhead, bool asks) {
    demand(radio->is_awake && pin_levels[37] == HIGH, "the radio or its antenna is off");
    demand(!timeUntilUplink(), "the duty cycle is broken");
    int factor = band->slowest - data_rate;
    double blocks = ceil((8.0 * (double)(length + overhead) - 4 * factor + 44) / (4 * (factor - 2 * (factor > 10))));
    double air_ms = (20.25 + 5 * blocks) * (1 << factor) / 125;
    bool is_heard = gets_through();
    printf("%.3f %s %d %d %d %.3f %d ", (double)now_ms / 1000, kind, counter, is_heard, asks, air_ms / 1000, power);
    for (size_t each = 0; each < length; each++) printf("%02x", payload[each]);
    puts("");
    free_from_ms = now_ms + (uint64_t)(air_ms * band->duty_cycle_wait);
    for (RadioLibTime_t wait_ms : {(RadioLibTime_t)air_ms, 5000UL, 1000UL}) {
      uint64_t due_ms = now_ms + wait_ms;
      rest(wait_ms);
      demand(now_ms == due_ms, "a receive window was missed");
    }
    return asks && is_heard && gets_through();
  }
};
