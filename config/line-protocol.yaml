# InfluxDB line protocol, as Telegraf writes it to Kafka. Each series is a stream.
kafka:
  bootstrap_servers: localhost:9092
  input: telegraf.raw
  output: telegraf.clean

input:
  format: influx
  # join: true # where each sensor has lines of its own, as from Telegraf's OPC UA inputs
