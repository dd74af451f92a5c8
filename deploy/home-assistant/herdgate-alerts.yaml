blueprint:
  name: herdgate alerts
  description: Send herdgate's alerts, and a gateway going offline, to a phone.
  domain: automation
  homeassistant:
    min_version: 2025.5.0
  input:
    notify_action:
      name: Phone
      description: The action that reaches it, such as notify.mobile_app_my_phone.
      default: notify.notify
      selector:
        text:
    gateways:
      name: Gateways
      description: The Status entity of each gateway.
      selector:
        entity:
          multiple: true
          filter:
            integration: mqtt
            domain: binary_sensor
            device_class: connectivity
    offline_for:
      name: Offline for
      description: A gateway that is back within this time is not reported.
      default:
        minutes: 5
      selector:
        duration:
    severities:
      name: Severities
      default: [info, warning, critical]
      selector:
        select:
          multiple: true
          options: [info, warning, critical]

mode: queued
max: 1000

variables:
  severities: !input severities

# Home Assistant misses an `alert` that is sent while it is away, and may get one twice. So this reads each
# gateway's retained `recent_alerts`, whose entries are numbered, and remembers the last number that it has
# dealt with. That memory is a number entity of its own making, which Home Assistant keeps over a restart.
triggers:
  - trigger: mqtt
    topic: herdgate/+/gateway/+/recent_alerts
    qos: 1
    id: alerts
  # Its Status is off, or unavailable because the broker or the bridge has gone down with it.
  - trigger: state
    entity_id: !input gateways
    from: "on"
    for: !input offline_for
    id: offline
  # It was offline already when Home Assistant started.
  - trigger: state
    entity_id: !input gateways
    from: unknown
    to: "off"
    for: !input offline_for
    id: offline

conditions:
  - "{{ trigger.id == 'offline' or trigger.payload_json is defined }}"

actions:
  - if:
      - condition: trigger
        id: offline
    then:
      - action: !input notify_action
        data:
          title: "{{ device_attr(trigger.entity_id, 'name') }} is offline"
          message: No alerts will come from it until it is back. Check its power and network.
      - stop: The gateway has been reported.

  - variables:
      key: "herdgate_notified_{{ ((this.entity_id ~ trigger.topic) | md5)[:8] }}"
      memory: "number.{{ key }}"
  - alias: Make the memory, if it is not there
    if: "{{ states.number[key] is none or is_state(memory, 'unavailable') }}"
    then:
      - action: mqtt.publish
        data:
          topic: "homeassistant/number/{{ key }}/config"
          retain: true
          payload: >-
            {{ {'name': key | replace('_', ' '), 'unique_id': key, 'entity_category': 'diagnostic',
                'command_topic': 'homeassistant/herdgate/' ~ key, 'min': 0, 'max': 10 ** 12, 'mode': 'box'}
               | to_json }}
      - wait_template: "{{ states.number[key] is not none and not is_state(memory, 'unavailable') }}"
        timeout: 30

  - variables:
      notified: "{{ states(memory) | int(-1) }}"
  - condition: "{{ trigger.payload_json.serial > notified }}"
  - repeat:
      for_each: "{{ trigger.payload_json.alerts | selectattr('serial', '>', notified) | list }}"
      sequence:
        # A new automation does not tell of alerts that were over before it was made.
        - condition: "{{ repeat.item.severity in severities and (repeat.item.open or notified >= 0) }}"
        - action: !input notify_action
          data:
            title: "{{ repeat.item.animal or trigger.payload_json.gateway }}: {{ repeat.item.kind }}"
            message: "{{ repeat.item.reason }}{{ '' if repeat.item.open else ' (over by now)' }}"
            data:
              tag: "herdgate-{{ repeat.item.id | md5 }}"
        - action: number.set_value
          data:
            entity_id: "{{ memory }}"
            value: "{{ repeat.item.serial }}"
  - action: number.set_value
    data:
      entity_id: "{{ memory }}"
      value: "{{ trigger.payload_json.serial }}"
  # Or a power cut would take the memory back by up to 15 minutes.
  - action: homeassistant.save_persistent_states
