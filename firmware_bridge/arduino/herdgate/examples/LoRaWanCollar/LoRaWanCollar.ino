// A LoRaWAN collar that tells behavior: a RAK4631 with a RAK1904 accelerometer and a RAK12500 GNSS receiver.
// It needs the library that `herdgate firmware` makes, RadioLib 7 and TinyGPSPlus. Fill in settings.h first.
// docs/building-a-collar.md has the parts, and says what has not been tried on a real board.
#define HG_BACKLOG 255  // 63 hours of quarter hours

#include <Adafruit_TinyUSB.h>
#include <herdgate_monitor.h>
#include <herdgate_sender.h>

#include "accelerometer.h"
#include "board.h"
#include "gnss.h"
#include "network.h"
#include "settings.h"

static_assert(HG_CHANNELS == 3, "the model must need no more than an accelerometer");
static_assert(HG_SENSOR_HZ == accelerometer::RATE_HZ, "make the library with `herdgate firmware --rate 10`");

const uint32_t DRAIN_MS = 2000;                  // the sensor's FIFO holds 3.2 s
const uint32_t RESTART_MS = 40UL * 86400 * 1000;  // RadioLib's timing does not outlast millis(), which wraps at 48 days
const uint32_t FIRST_JOIN_WAIT_S = 120;
const int MAX_UNANSWERED = 24;  // three days of asking; then the network may have forgotten the session

hg_monitor monitor;
hg_sender sender;
uint32_t joinFromMs, joinWaitS = FIRST_JOIN_WAIT_S;
bool isAsking;
int unanswered;

// Each collar's uplinks fall due at its own time in the first five minutes after an interval.
uint32_t senderTime() {
  uint32_t delayS = 10 + (uint32_t)(DEV_EUI * 0x9E3779B97F4A7C15ULL >> 32) % 290;
  return (uint32_t)(board::unixMs(millis()) / 1000) + 86400 - delayS;
}

// Nothing is counted until the time is known.
void takeSample(uint32_t atMs, const float *g) {
  if (!board::knowsTime) return;
  hg_monitor_add(&monitor, board::unixMs(atMs), g);
  for (hg_totals totals; hg_monitor_take(&monitor, &totals);) hg_sender_add(&sender, &totals);
}

// Every wait goes through here, RadioLib's too, so that no sample is lost. delay() puts the processor to sleep.
void rest(RadioLibTime_t ms) {
  const uint32_t marginMs = 100, start = millis();  // a receive window must open on time
  for (uint32_t passed = 0; passed < ms; passed = millis() - start) {
    uint32_t left = (uint32_t)ms - passed;
    if (left <= marginMs) {
      delay(left);
      return;
    }
    accelerometer::drain(takeSample);
    board::feedWatchdog();
    passed = millis() - start;
    if (passed < ms) delay(ms - passed < DRAIN_MS ? (uint32_t)ms - passed : DRAIN_MS);
  }
}

// A fix also sets the clock. Without one, it is at 0, 0.
gnss::Fix locate() {
  gnss::Fix fix = {0, 0, 0};
  gnss::wake();
  for (uint32_t start = millis(), drained = start - DRAIN_MS; millis() - start < 1000 * FIX_WAIT_S; delay(20)) {
    if (gnss::poll(&fix)) {
      board::setTime(1000ULL * fix.unixS);
      break;
    }
    if (millis() - drained > DRAIN_MS / 2) {
      accelerometer::drain(takeSample);
      board::feedWatchdog();
      drained = millis();
    }
  }
  gnss::sleep();
  return fix;
}

hg_now howThingsStand() {
  gnss::Fix fix = {0, 0, 0};
  if (hg_sender_tells_now(&sender, &RATE)) fix = locate();
  hg_now now = hg_monitor_now(&monitor, board::unixMs(millis()));
  now.lat_e7 = fix.latE7, now.lon_e7 = fix.lonE7;
  now.battery_mv = board::batteryMv();
  return now;
}

void join() {
  if (millis() < joinFromMs || !hg_sender_affords(&sender, &JOIN_RATE, senderTime(), 0)) return;
  hg_sender_spend(&sender, &JOIN_RATE, 0);
  if (network::join()) {
    joinWaitS = FIRST_JOIN_WAIT_S;
    return;
  }
  joinFromMs = millis() + 1000 * joinWaitS;
  joinWaitS = 2 * joinWaitS < HG_ASK_EVERY_S ? 2 * joinWaitS : (uint32_t)HG_ASK_EVERY_S;
}

void noteAnswer() {
  uint64_t unixMs;
  bool isAnswered = network::toldTime(&unixMs);
  if (isAnswered) board::setTime(unixMs);
  hg_sender_answered(&sender, isAnswered);
  isAsking = false;
  unanswered = isAnswered ? 0 : unanswered + 1;
  if (unanswered < MAX_UNANSWERED) return;
  network::leave();
  unanswered = 0;
}

void sendUplink() {
  if (hg_sender_asks(&sender, senderTime())) isAsking = network::askTime();
  hg_rate rate = network::rateNow();
  uint8_t payload[255];
  size_t length = 0;
  if (rate.room >= HG_BRIEF_BYTES) {
    hg_now now = howThingsStand();
    length = hg_sender_pack(&sender, &rate, senderTime(), &now, payload);
    if (!length) return;
  } else {  // the network's commands leave no room, and go by themselves
    if (!hg_sender_affords(&sender, &rate, senderTime(), 0)) return;
    hg_sender_spend(&sender, &rate, 0);
  }
  network::send(payload, length);
  if (isAsking) noteAnswer();
}

void restart() {
  network::saveSession();
  board::save("backlog", &sender, sizeof sender);
  NVIC_SystemReset();
}

void setup() {
  board::begin();
  if (!hg_self_check(&monitor) || !network::begin(rest)) board::fail();
  hg_monitor_start(&monitor, INTERVAL_MIN);
  if (!board::takeSaved("backlog", &sender, sizeof sender)) hg_sender_begin(&sender, INTERVAL_MIN, HG_MODEL_HASH);
  accelerometer::begin();
  locate();  // for the time, and to put the receiver to sleep
}

void loop() {
  rest(DRAIN_MS);
  if (millis() > RESTART_MS) restart();
  if (!network::isReady()) return;
  if (!network::isJoined()) join();
  else if (hg_sender_due(&sender, &RATE, senderTime())) sendUplink();
}
