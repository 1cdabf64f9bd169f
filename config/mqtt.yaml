# A plant with no Kafka. Each topic is a stream: plant/p1 comes out on clean/plant/p1.
mqtt:
  broker: localhost:1883
  input: plant/#
  output: clean
  state: state # a folder, which keeps what was learned
