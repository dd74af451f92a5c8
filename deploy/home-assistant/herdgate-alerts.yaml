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

triggers:
  - trigger: mqtt
    topic: herdgate/+/animal/+/alert
    qos: 1
    id: alert
  - trigger: mqtt
    topic: herdgate/+/gateway/+/alert
    qos: 1
    id: alert
  - trigger: state
    entity_id: !input gateways
    to: "off"
    for: !input offline_for
    id: offline

conditions:
  - condition: template
    value_template: >-
      {{ trigger.id == 'offline'
         or (trigger.payload_json.status == 'raised' and trigger.payload_json.severity in severities) }}

actions:
  - if:
      - condition: trigger
        id: alert
    then:
      - action: !input notify_action
        data:
          title: >-
            {{ trigger.payload_json.get('animal') or trigger.payload_json.gateway }}:
            {{ trigger.payload_json.kind }}
          message: "{{ trigger.payload_json.reason }}"
          data:
            # A repeat of the message replaces the first on the phone.
            tag: "herdgate-{{ trigger.payload_json.id | md5 }}"
    else:
      - action: !input notify_action
        data:
          title: "{{ device_attr(trigger.entity_id, 'name') }} is offline"
          message: No alerts will come from it until it is back. Check its power and network.
