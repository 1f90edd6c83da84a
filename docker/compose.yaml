# docker compose -f docker/compose.yaml up -d --build
name: evlive

services:
  evlive:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: ${IMAGE_TARGET:-slim}
      args: [OPENEB_KEY_URL, OPENEB_APT_URL]
    init: true
    restart: unless-stopped
    depends_on: [mosquitto]
    environment:
      EVLIVE_SOURCE: ${EVLIVE_SOURCE:-}
      EVLIVE_RATE_HZ: ${EVLIVE_RATE_HZ:-}
      EVLIVE_TOKEN: ${EVLIVE_TOKEN:-}
      EVLIVE_MQTT__URL: mqtt://mosquitto:1883
      # The default holds the host name, which changes with each new container.
      EVLIVE_MQTT__TOPIC: ${EVLIVE_MQTT__TOPIC:-evlive/docker}
    ports:
      - 127.0.0.1:8346:8346
    volumes:
      - state:/var/lib/evlive
      # The whole bus, because a camera gets a new device file each time it is plugged in.
      - /dev/bus/usb:/dev/bus/usb
    device_cgroup_rules:
      - c 189:* rw
    # The host's plugdev group, to which the udev rules give the cameras.
    group_add:
      - ${PLUGDEV_GID:-46}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  mosquitto:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    ports:
      - 127.0.0.1:1883:1883
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro

volumes:
  state:
