// LoRaWAN, by RadioLib on the RAK4631's SX1262.
//
// The nonces are saved after each request to join, as the network refuses one that it has seen. The session is
// saved only for a planned restart: after any other its frame counter would be stale, so the collar joins again.
#pragma once
#include <RadioLib.h>
#include <SPI.h>

#include "board.h"
#include "settings.h"

namespace network {

const uint8_t NSS_PIN = 42, CLOCK_PIN = 43, DATA_OUT_PIN = 44, DATA_IN_PIN = 45;
const uint8_t BUSY_PIN = 46, DIO1_PIN = 47, RESET_PIN = 38, ANTENNA_POWER_PIN = 37;
const float TCXO_VOLTS = 1.8f;
const uint8_t F_PORT = 1;

SPIClass spi(NRF_SPIM2, DATA_IN_PIN, CLOCK_PIN, DATA_OUT_PIN);
Module pins(NSS_PIN, DIO1_PIN, RESET_PIN, BUSY_PIN, spi);
SX1262 radio(&pins);
LoRaWANNode node(&radio, BAND, SUB_BAND);

// The network may have changed these, so they are set before each packet.
void keepToTheRules() {
  node.setADR(false);
  node.setDutyCycle(true);
  node.setDatarate(DATA_RATE);
  node.setTxPower(POWER_DBM);
}

void wake() {
  digitalWrite(ANTENNA_POWER_PIN, HIGH);
  radio.standby();
}

void sleep() {
  radio.sleep();
  digitalWrite(ANTENNA_POWER_PIN, LOW);
}

// RadioLib does its waiting through `rest`.
bool begin(LoRaWANNode::SleepCb_t rest) {
  pinMode(ANTENNA_POWER_PIN, OUTPUT);
  spi.begin();
  // Of these, only the oscillator's voltage lasts. The rest is set for each packet.
  int16_t status = radio.begin(868.1f, 125, 9, 5, RADIOLIB_SX126X_SYNC_WORD_PUBLIC, 10, 8, TCXO_VOLTS);
  if (status != RADIOLIB_ERR_NONE) return false;
  radio.setDio2AsRfSwitch(true);
  radio.setCurrentLimit(140);  // RadioLib's 60 mA would hold the power down
  sleep();
  node.beginOTAA(JOIN_EUI, DEV_EUI, nullptr, APP_KEY);
  node.setSleepFunction(rest);
  uint8_t nonces[RADIOLIB_LORAWAN_NONCES_BUF_SIZE], session[RADIOLIB_LORAWAN_SESSION_BUF_SIZE];
  bool hasNonces = board::load("nonces", nonces, sizeof nonces) && node.setBufferNonces(nonces) == RADIOLIB_ERR_NONE;
  bool hasSession = board::takeSaved("session", session, sizeof session);
  if (hasNonces && hasSession && node.setBufferSession(session) == RADIOLIB_ERR_NONE) node.activateOTAA();
  return true;
}

void saveSession() {
  if (node.isActivated()) board::save("session", node.getBufferSession(), RADIOLIB_LORAWAN_SESSION_BUF_SIZE);
}

bool isJoined() { return node.isActivated(); }

// Whether the region's duty cycle allows a packet.
bool isReady() { return node.timeUntilUplink() == 0; }

bool join() {
  wake();
  keepToTheRules();
  node.activateOTAA();
  sleep();
  board::save("nonces", node.getBufferNonces(), RADIOLIB_LORAWAN_NONCES_BUF_SIZE);
  return node.isActivated();
}

void leave() { node.clearSession(); }

// The request goes with the next uplink.
bool askTime() { return node.sendMacCommandReq(RADIOLIB_LORAWAN_MAC_DEVICE_TIME) == RADIOLIB_ERR_NONE; }

bool toldTime(uint64_t *unixMs) {
  uint32_t seconds;
  uint16_t milliseconds;
  if (node.getMacDeviceTimeAns(&seconds, &milliseconds, true) != RADIOLIB_ERR_NONE) return false;
  *unixMs = 1000ULL * seconds + milliseconds;
  return true;
}

// The rate of the next uplink, in which commands that are waiting take some of the room.
hg_rate rateNow() {
  wake();
  keepToTheRules();
  uint8_t room = node.getMaxPayloadLen(), most = BAND->payloadLenMax[DATA_RATE];
  sleep();
  if (room > most) room = 0;  // it has wrapped, with more commands than fit
  hg_rate rate = RATE;
  rate.room = room < RATE.room ? room : RATE.room;
  rate.overhead = (uint8_t)(LORAWAN_BYTES + (room ? most - room : RADIOLIB_LORAWAN_FHDR_FOPTS_MAX_LEN));
  return rate;
}

// An uplink that fails is like one that is lost, and later ones make up for it.
void send(const uint8_t *payload, size_t length) {
  wake();
  node.sendReceive(payload, length, F_PORT);
  sleep();
}

}  // namespace network
