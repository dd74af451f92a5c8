// What differs from collar to collar, and from farm to farm.
#pragma once
#include <RadioLib.h>
#include <herdgate_sender.h>

// As the network server has them, for a device of LoRaWAN 1.0.4 that joins over the air. Highest byte first.
#ifndef DEV_EUI
#define DEV_EUI 0x0000000000000000ULL
#endif
const uint64_t JOIN_EUI = 0x0000000000000000ULL;
const uint8_t APP_KEY[16] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
static_assert(DEV_EUI != 0, "give the collar its DEV_EUI and APP_KEY in settings.h");

// A higher spreading factor reaches farther, and sends less often. It is fixed, since a rate that the network
// has fitted to where a cow was does not fit where she walks to.
#ifndef SPREADING_FACTOR
#define SPREADING_FACTOR 9
#endif
const uint16_t AIR_S_A_DAY = 30;  // The Things Network's allowance; up to 864 on a network of your own
const uint32_t FIX_WAIT_S = 60;   // under a roof, every uplink waits this long with the receiver on

#ifndef REGION_US915
static_assert(SPREADING_FACTOR >= 7 && SPREADING_FACTOR <= 12, "EU868 has SF7 to SF12");
const LoRaWANBand_t *const BAND = &EU868;
const uint8_t SUB_BAND = 0, DATA_RATE = 12 - SPREADING_FACTOR, JOIN_SPREADING_FACTOR = SPREADING_FACTOR;
const uint8_t ROOM_BY_DATA_RATE[] = {51, 51, 51, 115, 222, 222};
const int8_t POWER_DBM = 14;  // the limit of 16 dBm EIRP, with an antenna of 2 dBi
#else
static_assert(SPREADING_FACTOR >= 7 && SPREADING_FACTOR <= 10, "US915 has SF7 to SF10");
const LoRaWANBand_t *const BAND = &US915;
const uint8_t SUB_BAND = 2, DATA_RATE = 10 - SPREADING_FACTOR, JOIN_SPREADING_FACTOR = 10;
const uint8_t ROOM_BY_DATA_RATE[] = {11, 53, 125, 222};
const int8_t POWER_DBM = 20;
#endif

// Beyond SF9, the allowance does not carry quarter hours with their repeats.
const uint8_t INTERVAL_MIN = SPREADING_FACTOR <= 9 ? 15 : 60;
const uint8_t LORAWAN_BYTES = 13, JOIN_BYTES = 23;
const hg_rate RATE = {SPREADING_FACTOR, ROOM_BY_DATA_RATE[DATA_RATE], LORAWAN_BYTES, AIR_S_A_DAY};
const hg_rate JOIN_RATE = {JOIN_SPREADING_FACTOR, 0, JOIN_BYTES, AIR_S_A_DAY};
