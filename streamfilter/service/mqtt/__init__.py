"""The MQTT transport: one partition, at least once, with its state in a local folder."""
