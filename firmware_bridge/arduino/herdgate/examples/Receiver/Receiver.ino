// A receiver: passes the collars' frames from an SX127x radio to the gateway, over USB.
// In the gateway's configuration, it is a [[source]] with format = "frames".
#include <LoRa.h>
#include <herdgate.h>

#ifndef SEND_SAMPLES
#define SEND_SAMPLES 0  // as in Collar
#endif

const long FREQUENCY_HZ = SEND_SAMPLES ? 869850000L : 868100000L;

void setup() {
  Serial.begin(115200);
  while (!LoRa.begin(FREQUENCY_HZ)) {
    Serial.println("no radio");  // the gateway skips text between frames
    delay(1000);
  }
}

void loop() {
  uint8_t packet[255];
  size_t length = 0;
  if (!LoRa.parsePacket()) return;
  while (LoRa.available() && length < sizeof packet) packet[length++] = (uint8_t)LoRa.read();
  if (hg_is_frame(packet, length)) Serial.write(packet, length);  // the band has other users
}
