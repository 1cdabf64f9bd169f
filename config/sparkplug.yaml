# Sparkplug B. The output is under clean/spBv1.0/. On Kafka, each key must be the MQTT topic.
# It needs: pip install 'streamfilter[protobuf]'
mqtt:
  broker: localhost:1883
  input: spBv1.0/#
  output: clean
  state: state

input:
  format: sparkplug
  hold: 3d # a metric that reports no change keeps its value this long
