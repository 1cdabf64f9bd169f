# Two plants' topics, cleaned exactly once by one service.
#
#     streamfilter run -c config/several-topics.yaml
kafka:
  bootstrap_servers: localhost:9092
  input: [north.raw, south.raw]
  output: sensors.clean
