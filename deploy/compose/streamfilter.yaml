kafka:
  bootstrap_servers: kafka:19092
  input: sensors.raw
  output: sensors.clean
metrics:
  host: 0.0.0.0
  values: "*"
